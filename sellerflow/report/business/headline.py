"""The answer at the top of the page: four figures, each with its change."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from operator import attrgetter

from sellerflow.core.money import UNKNOWN
from sellerflow.core.text import counted
from sellerflow.profit.statement import Line
from sellerflow.report.business.figures import percent, rounded


@dataclass(frozen=True)
class Tile:
    name: str
    figure: str
    about: str
    change: str = ""
    tone: str = ""
    """Whether the change is `better` or `worse`."""


def earned(line: Line) -> Decimal:
    """The profit, or what is left before the cost of goods if that is unknown. `lacks_cost` is then true."""
    return line.before_cost_of_goods if line.profit is None else line.profit


def name_result(total: Line) -> str:
    name = "Loss" if earned(total) < 0 else "Profit"
    return f"{name} before cost of goods" if total.profit is None else name


def headline(total: Line) -> str:
    result = f"You {'lost' if earned(total) < 0 else 'made'} {rounded(abs(earned(total)), total.currency)}"
    if total.profit is None:
        return f"{result} before the cost of goods"
    return f"{result} before some unknown costs" if total.lacks_cost else result


def tiles(total: Line, compared: tuple[Line, Line] | None) -> tuple[Tile, ...]:
    """`compared` has the totals of two equally long periods, the later one first."""
    caveat, unknown = "Leaves out unknown costs" if total.lacks_cost else "", total.profit is None
    profits = compared if compared and are_alike(*compared) else None
    if compared and not profits:
        caveat = caveat or "Not compared: an earlier cost is unknown"
    return (
        Tile(
            "Profit before cost of goods" if unknown else "Profit",
            rounded(earned(total), total.currency),
            caveat or "After fees, ads and cost of goods",
            *_amount_change(profits, earned),
        ),
        Tile(
            "Sales",
            rounded(total.sales, total.currency),
            f"{counted(total.units, 'unit')}, without tax",
            *_amount_change(compared, attrgetter("sales")),
        ),
        Tile(
            "Margin",
            UNKNOWN if unknown else percent(total.margin),
            caveat or "Profit as a share of sales",
            *_share_change(profits, attrgetter("margin"), good=1),
        ),
        Tile(
            "TACoS",
            percent(total.tacos),
            "Ad spend as a share of sales",
            *_share_change(compared, attrgetter("tacos"), good=-1),
        ),
    )


def are_alike(now: Line, before: Line) -> bool:
    """A profit that leaves out some or all costs cannot be compared with one that leaves out fewer."""
    return (now.profit is None, now.lacks_cost) == (before.profit is None, before.lacks_cost)


def difference(change: Decimal, currency: str) -> str:
    return _with_arrow(change, rounded(abs(change), currency))


def _amount_change(lines: tuple[Line, Line] | None, amount: Callable[[Line], Decimal]) -> tuple[str, str]:
    if lines is None:
        return "", ""
    now, before = map(amount, lines)
    # A percentage of a loss, or of next to nothing, would mislead, so such a change is given as an amount.
    if 0 <= now < before * 10:
        return _with_arrow(now - before, percent(abs(now / before - 1))), _tone(now - before)
    return difference(now - before, lines[0].currency), _tone(now - before)


def _share_change(
    lines: tuple[Line, Line] | None, share: Callable[[Line], Decimal | None], *, good: int
) -> tuple[str, str]:
    now, before = map(share, lines) if lines else (None, None)
    if now is None or before is None:
        return "", ""
    points = round((now - before) * 100, 1)
    return _with_arrow(points, f"{abs(points):,} points"), _tone(points * good)


def _with_arrow(change: Decimal, size: str) -> str:
    return f"{'▲' if change > 0 else '▼'}\N{NO-BREAK SPACE}{size}" if change else "No change"


def _tone(gain: Decimal) -> str:
    return "better" if gain > 0 else "worse" if gain < 0 else ""

"""The answer at the top of the page: four figures, each against the period before."""

from dataclasses import dataclass
from decimal import Decimal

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
    before: str = ""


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


def tiles(total: Line, before: Line | None) -> tuple[Tile, ...]:
    """`before` is None if the earlier period cannot be compared."""
    alike = before if before and (before.profit is None) == (total.profit is None) else None
    caveat = "Leaves out unknown costs" if total.lacks_cost else ""
    return (
        _amount_tile(
            "Profit before cost of goods" if total.profit is None else "Profit",
            caveat or "After fees, ads and cost of goods",
            total.currency,
            earned(total),
            alike and earned(alike),
        ),
        _amount_tile(
            "Sales",
            f"{counted(total.units, 'unit')}, without tax",
            total.currency,
            total.sales,
            before and before.sales,
        ),
        Tile("Margin", UNKNOWN, "Needs the cost of goods")
        if total.profit is None
        else _share_tile(
            "Margin", caveat or "Profit as a share of sales", total.margin, alike and alike.margin
        ),
        _share_tile("TACoS", "Ad spend as a share of sales", total.tacos, before and before.tacos, good=-1),
    )


def _amount_tile(name: str, about: str, currency: str, now: Decimal, before: Decimal | None) -> Tile:
    if before is None:
        return Tile(name, rounded(now, currency), about)
    # A percentage of a loss, or of next to nothing, would mislead, so such a change is given as an amount.
    size = percent(abs(now / before - 1)) if 0 <= now < before * 10 else rounded(abs(now - before), currency)
    change = _with_arrow(now - before, size)
    return Tile(name, rounded(now, currency), about, change, _tone(now - before), rounded(before, currency))


def _share_tile(name: str, about: str, now: Decimal | None, before: Decimal | None, good: int = 1) -> Tile:
    if now is None or before is None:
        return Tile(name, percent(now), about)
    points = (round(now, 3) - round(before, 3)) * 100
    change = _with_arrow(points, f"{abs(points):,.1f} points")
    return Tile(name, percent(now), about, change, _tone(points * good), percent(before))


def _with_arrow(change: Decimal, size: str) -> str:
    return f"{'▲' if change > 0 else '▼'}\N{NO-BREAK SPACE}{size}" if change else "No change"


def _tone(gain: Decimal) -> str:
    return "better" if gain > 0 else "worse" if gain < 0 else ""

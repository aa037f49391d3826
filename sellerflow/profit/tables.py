"""A statement as text and tables, for the terminal and the nightly artifact."""

from decimal import Decimal

from sellerflow.core.money import format_money, format_share
from sellerflow.core.summary import Grid, Summary
from sellerflow.profit.statement import AMOUNTS, Line, Part, Statement
from sellerflow.profit.statement_notes import uncosted_grid

DETAIL_COLUMNS = ("Units", "Amazon", "Ads", "Goods")
"""A narrow terminal leaves these out of `lines_grid`."""
_MAX_UNCOSTED = 10
_KEY_TITLES = {"sku": "SKU", "marketplace": "Store", "month": "Month", "week": "Week of"}


def summarise(statement: Statement) -> Summary:
    """The headline, the totals, and what is missing or not final."""
    grids = [_totals_grid(part.total) for part in statement.parts]
    grids += [uncosted_grid(statement.uncosted[:_MAX_UNCOSTED])] if statement.uncosted else []
    notes = tuple(f"{note.text} {note.fix}".strip() for note in statement.notes)
    results = "; ".join(_result(each.total, statement.lacks_days) for each in statement.parts)
    return Summary(f"{statement.window}: {results or 'no money is stored'}", tuple(grids), notes)


def lines_grid(statement: Statement, part: Part) -> Grid:
    def row(label: str, line: Line) -> tuple[str, ...]:
        amazon = line.before_cost_of_goods - line.sales - line.advertising
        amounts = (line.sales, amazon, line.advertising, line.cost_of_goods, line.profit)
        return (
            label + (" *" if line.lacks_cost and line.profit is not None else ""),
            f"{line.units:,}",
            *(format_money(amount, line.currency) for amount in amounts),
            *map(format_share, (line.margin, line.tacos, line.break_even_acos)),
        )

    def label(key: str | None) -> str:
        if key is None:
            return f"(no {'SKU' if statement.by == 'sku' else 'store'})"
        return key[:7] if statement.by == "month" else key

    columns = ("Units", "Sales", "Amazon", "Ads", "Goods", "Profit", "Margin", "TACoS", "Break-even ACoS")
    rows = (*(row(label(line.key), line) for line in part.lines), row("Total", part.total))
    return Grid(
        f"By {'SKU' if statement.by == 'sku' else statement.by}, in {part.currency}",
        (_KEY_TITLES[statement.by], *columns),
        rows,
    )


def _result(total: Line, lacks_days: bool) -> str:
    profit, flags = "profit unknown without costs,", []
    if total.profit is not None:
        amount = format_money(abs(total.profit), total.currency)
        profit = f"{'loss' if total.profit < 0 else 'profit'} of {amount} {total.currency}"
        flags += ["some costs are missing"] * total.lacks_cost
    if not total.complete:
        flags.append("some days are missing" if lacks_days else "not final")
    sales = f"sales of {format_money(total.sales, total.currency)} {total.currency}"
    return f"{profit} on {sales}" + (f" ({', '.join(flags)})" if flags else "")


def _totals_grid(total: Line) -> Grid:
    def row(label: str, amount: Decimal | None) -> tuple[str, str, str]:
        return label, format_money(amount, total.currency), format_share(total.share_of_sales(amount))

    rows = [row(name.replace("_", " ").capitalize(), getattr(total, name)) for name in AMOUNTS]
    rows.append(row("Profit *" if total.lacks_cost and total.profit is not None else "Profit", total.profit))
    rows.append(row("Tax, no part of profit", total.tax))
    return Grid("", ("", total.currency, "Of sales"), tuple(rows))

"""The result of `ads compare`, as the terminal shows it."""

from collections.abc import Sequence
from decimal import Decimal

from rich.table import Column, Table
from rich.text import Text

from deployments.output.terminal import plain, show
from sellerflow.sources.ads.compare import Difference


def show_differences(differences: Sequence[Difference]) -> None:
    names = ("Spend v3", "Spend v1", "v1 - v3", "Sales v3", "Sales v1", "v1 - v3")
    figures = (Column(name, justify="right", overflow="fold") for name in names)
    table = Table(Column("Source", no_wrap=True), *figures, box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for row in differences:
        source = plain(f"{row.marketplace} {row.product} {row.currency}")
        table.add_row(source, *_cells(row.v3.cost, row.v1.cost), *_cells(row.v3.sales, row.v1.sales))
    show(table)
    unequal = sum(row.v3 != row.v1 for row in differences)
    if unequal:
        show(
            f"{unequal} of {len(differences)} differ. v3 omits legacy SB campaigns, and recent days still move."
        )
    else:
        show("v3 and v1 agree to the cent.", "green")


def _cells(v3: Decimal, v1: Decimal) -> tuple[str, str, Text]:
    return f"{v3:,.2f}", f"{v1:,.2f}", Text("0") if v1 == v3 else Text(f"{v1 - v3:+,.2f}", "yellow")

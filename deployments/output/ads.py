"""The results of `ads compare` and `ads import`, as the terminal shows them."""

from collections.abc import Sequence
from decimal import Decimal

from rich.table import Column, Table
from rich.text import Text

from deployments.output.terminal import printable, show, warn
from sellerflow.core.text import counted
from sellerflow.sources.ads.compare import Difference
from sellerflow.sources.ads.history.importing import ImportResult
from sellerflow.sources.ads.history.reading import NAME_PREFIX


def show_differences(differences: Sequence[Difference]) -> None:
    names = ("Spend v3", "Spend v1", "v1 - v3", "Sales v3", "Sales v1", "v1 - v3")
    figures = (Column(name, justify="right", overflow="fold") for name in names)
    table = Table(Column("Source", no_wrap=True), *figures, box=None, pad_edge=False, padding=(0, 1, 0, 0))
    for row in differences:
        source = printable(f"{row.marketplace} {row.product} {row.currency}")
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


def show_import(imported: ImportResult) -> None:
    figures = (Column(name, justify="right") for name in ("Days", "Rows", "Cost"))
    table = Table("Source", "From", "To", *figures, box=None, pad_edge=False)
    for each in imported.sources:
        table.add_row(
            printable(f"{each.profile.account} {each.profile.marketplace} {each.product}"),
            str(each.window.start),
            str(each.window.end),
            f"{each.days:,}",
            f"{each.rows:,}",
            f"{each.cost:,f} {each.profile.currency}",
        )
    show(table)
    rows = sum(each.rows for each in imported.sources)
    show(f"Imported {counted(rows, 'row')} into raw.ad_spend_daily.", "green")
    if pulled := sum(len(each.window) - each.days for each in imported.sources):
        show(f"Kept {counted(pulled, 'day')} already pulled from Amazon.")
    for why, count in imported.left_out.items():
        show(f"Rows left out, {why}: {count:,}.")
    if imported.names_used_as_ids:
        show(f"The input has no campaign ids, so campaign_id holds {NAME_PREFIX}NAME for each campaign.")
    for column in imported.unused_defaults:
        warn(
            f"every row has its own {column}, so the flag for it was not used. It fills empty cells, and picks no rows"
        )
    if imported.empty_columns:
        warn(f"the input has no {', '.join(imported.empty_columns)}; they are stored as null")

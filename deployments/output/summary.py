"""A summary as the terminal shows it."""

from rich import box
from rich.table import Table

from deployments.output import terminal
from sellerflow.core.summary import Summary


def show_summary(summary: Summary) -> None:
    terminal.show(summary.headline, "bold")
    for grid in summary.grids:
        if grid.title:
            terminal.show(f"{grid.title}:")
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for column, cells in zip(grid.columns, zip(*grid.rows, strict=True), strict=True):
            numbers = column != "SKU" and all(cell.replace(",", "").isdigit() for cell in cells)
            table.add_column(column, justify="right" if numbers else "left", overflow="fold")
        for row in (rows := grid.rows[: grid.brief]):
            table.add_row(*map(terminal.printable, row))
        terminal.show(table)
        if more := len(grid.rows) - len(rows):
            terminal.show(f"and {more:,} more")
        terminal.show()
    for note in summary.notes:
        terminal.show(note, "yellow")

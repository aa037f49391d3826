"""A profit and loss statement on the terminal."""

from rich import box
from rich.table import Table

from deployments.output import terminal
from sellerflow.core.summary import Grid
from sellerflow.profit.statement import Statement
from sellerflow.profit.tables import DETAIL_COLUMNS, lines_grid, summarise

_ANY_WIDTH = 10_000


def show_statement(statement: Statement, *, lines: bool = True) -> None:
    """The totals come last, so that a long list of SKUs does not scroll them out of sight."""
    for part in statement.parts if lines else ():
        _show_lines(lines_grid(statement, part))
    terminal.show_summary(summarise(statement))


def _show_lines(grid: Grid) -> None:
    """A figure is never cut or folded. A pipe gets every column, however wide."""
    out, table = terminal.out, _table(grid)
    width = out.measure(table, options=out.options.update_width(_ANY_WIDTH)).maximum
    if out.is_terminal and width > out.width:
        table = _table(grid, left_out=DETAIL_COLUMNS)
    elif width > out.width:
        table.width = width
    terminal.show(f"{grid.title}:")
    out.print(table, crop=False)
    terminal.show()


def _table(grid: Grid, left_out: tuple[str, ...] = ()) -> Table:
    shown = [index for index, column in enumerate(grid.columns) if column not in left_out]
    *rows, total = grid.rows
    table = Table(box=box.SIMPLE, show_edge=False, pad_edge=False, collapse_padding=True, show_footer=True)
    for index in shown:
        title = grid.columns[index].replace(" ACoS", "\nACoS")
        table.add_column(
            title, total[index], justify="right" if index else "left", no_wrap=bool(index), overflow="fold"
        )
    for row in rows:
        table.add_row(*(terminal.printable(row[index]) for index in shown))
    return table

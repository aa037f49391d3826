"""A profit and loss statement on the terminal."""

from collections.abc import Sequence

from rich.cells import cell_len

from deployments.output import terminal
from sellerflow.core.summary import Grid
from sellerflow.profit.statement import Statement
from sellerflow.profit.tables import DETAIL_COLUMNS, lines_grid, summarise


def show_statement(statement: Statement, *, lines: bool = True) -> None:
    """The totals come last, so that a long list of SKUs does not scroll them out of sight."""
    for part in statement.parts if lines else ():
        _show_lines(lines_grid(statement, part))
    terminal.show_summary(summarise(statement))


def _show_lines(grid: Grid) -> None:
    """A figure is never cut or folded, and a pipe gets every column. Rich would take seconds for 2,000 SKUs."""
    rows = [grid.columns, *grid.rows]
    keys = [terminal.printable(row[0]).plain for row in rows]
    key_width, figures = max(map(cell_len, keys)), _figures(rows)
    if terminal.out.is_terminal and key_width + len(figures[0]) > terminal.out.width:
        figures = _figures(rows, left_out=DETAIL_COLUMNS)
        key_width = min(key_width, terminal.out.width - len(figures[0]))

    def pad(key: str) -> str:
        spare = key_width - cell_len(key)
        return key + (" " * spare if spare >= 0 else "\n" + " " * key_width)

    header, *lines, total = (pad(key) + rest for key, rest in zip(keys, figures, strict=True))
    rule = ("-" if terminal.out.options.ascii_only else "─") * (key_width + len(figures[0]))
    terminal.show("\n".join((f"{grid.title}:", header, rule, *lines, rule, total, "")))


def _figures(rows: Sequence[Sequence[str]], left_out: Sequence[str] = ()) -> list[str]:
    """Each row without its key, in columns that are aligned to the right."""
    columns = [column for column in list(zip(*rows, strict=True))[1:] if column[0] not in left_out]
    widths = [max(map(len, column)) + 2 for column in columns]
    return ["".join(map(str.rjust, row, widths)) for row in zip(*columns, strict=True)]

"""Stream a report's rows into a temporary table, and check them before anything stored is touched."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec

from sellerflow.core.days import Window
from sellerflow.errors import MalformedReport
from sellerflow.sources.ads.reporting.columns import for_report, sql_for_columns
from sellerflow.sources.ads.reports import ReportType
from sellerflow.warehouse.connection import Session, copy_chunks
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_ENCODER = msgspec.json.Encoder()
_ESCAPE = re.compile(rb"\\(?:u[0-9a-f]{4}|[bfnrt\\])")

Batch = tuple[int, Iterable[tuple[object, ...]]]
"""A source's id, and some of its rows."""


@dataclass(frozen=True)
class Rows:
    """A report's rows, read when they are iterated."""

    columns: Sequence[str]
    batches: Iterator[Batch]


async def stage_rows(session: Session, report: ReportType, rows: Rows, window: Window) -> dict[int, int]:
    """Fill the table `staged`, which lasts until the transaction ends. Rows that share a key are added up.

    Return each source's number of rows in the report.
    """
    await session.execute(for_report(_SQL["create"], report))
    statement = _SQL["copy"].format(columns=sql_for_columns("{0}", rows.columns))
    await copy_chunks(session, statement, map(_as_csv, rows.batches))
    found = await session.fetch(for_report(_SQL["summary"], report), start=window.start, end=window.end)
    for source in found:
        if source.out_of_range:
            raise MalformedReport(f"the downloaded report has rows outside the days asked for, {window}")
        if source.missing_metric:
            raise MalformedReport(f"the downloaded report gives no {report.main_metric} in any row")
        if source.missing_id or not source.total.is_finite():
            raise MalformedReport(
                "the downloaded report is damaged (a row has no id, or a figure is no number)"
            )
    if any(source.keys_may_repeat for source in found):
        await session.execute(for_report(_SQL["add_up_repeats"], report))
    return {source.source_id: source.rows for source in found}


def _as_csv(batch: Batch) -> bytes:
    """For speed, encode the rows as JSON arrays and strip the brackets, which leaves CSV with backslash escapes."""
    source_id, rows = batch
    lines = b"\n" + _ENCODER.encode_lines(rows)
    # JSON escapes every quote and line break inside a string, so none of these can match within one.
    lines = lines.replace(b"]\n", b"\n").replace(b"\n[", b"\n%d," % source_id).replace(b',""', b",null")
    return _ESCAPE.sub(_unescape, lines[1:])


def _unescape(escape: re.Match[bytes]) -> bytes:
    character = msgspec.json.decode(b'"%b"' % escape[0], type=str)
    # Postgres cannot store NUL, and one in a campaign's name must not block its spend.
    return {"\\": "\\\\", "\0": ""}.get(character, character).encode()

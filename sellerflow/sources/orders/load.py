"""Store an order report, in one transaction with its coverage.

An empty report is suspect if earlier reports gave orders that it should hold. Nothing is then stored, and the stream
is flagged. While it is flagged, no empty report is believed. One with rows clears the flag, and so does a re-read
that a person asked for.

Amazon cancels a report that has no data, and also one that it withdraws. Asking again at once would make a young
shop's night wait twice. So a cancelled report counts as empty, and its days are marked for a later run to confirm.
"""

from collections.abc import Sequence
from datetime import UTC

from psycopg.sql import SQL, Identifier

from sellerflow.core.days import DAY, start_of
from sellerflow.errors import EmptyReport, MalformedReport
from sellerflow.ingest.pulls import PullResult
from sellerflow.ingest.reports.requests import Request, close_request
from sellerflow.ingest.reports.runner import Download
from sellerflow.runtime import Runtime
from sellerflow.sources.orders.parse import COLUMNS, copy_text
from sellerflow.sources.orders.streams import API, CANCELLED, Stream, utc_day
from sellerflow.warehouse import coverage
from sellerflow.warehouse.connection import Session, copy_chunks
from sellerflow.warehouse.statements import statements

_NAMES = SQL(", ").join(map(Identifier, COLUMNS))
_SQL = {name: statement.format(columns=_NAMES) for name, statement in statements(__file__).items()}


async def load_report(
    runtime: Runtime, stream: Stream, request: Request, parts: Sequence[Download]
) -> PullResult:
    """A cancelled report has no parts."""
    async with runtime.warehouse.transaction() as session:
        await _stage(session, parts)
        # Both of an account's streams write the same orders.
        await session.lock(f"sellerflow orders {stream.key.product}")
        result = await _store(session, stream, request, cancelled=not parts)
        await close_request(session, request, "loaded" if result else "failed", runtime.clock.now())
    if not result:
        raise EmptyReport(
            "Amazon's report is empty or cancelled where the warehouse holds orders, so the stored rows were kept "
            "and no empty report is believed. If they are really gone, run "
            "`sellerflow backfill --start DATE --end DATE`"
        )
    return result


async def _stage(session: Session, parts: Sequence[Download]) -> None:
    await session.execute(_SQL["create"])
    await copy_chunks(session, _SQL["copy"], (batch for part in parts for batch in copy_text(*part)))
    await session.execute(_SQL["drop_outdated"])


async def _store(session: Session, stream: Stream, request: Request, *, cancelled: bool) -> PullResult | None:
    """None if the report is empty, and that is not believed."""
    window, by_update = request.window, stream.report.by_update
    values = vars(request) | {
        "account": stream.account,
        "source_id": stream.id,
        "by_update": by_update,
        "start": start_of(window.start, UTC),
        "end": start_of(window.end + DAY, UTC),
    }
    found = await session.fetch_one(_SQL["summary"], **values)
    if found.rows and not (by_update or found.in_window):
        raise MalformedReport(
            f"the downloaded report has only orders from outside the days asked for, {window}"
        )
    if found.rows or request.explicit:
        await session.execute(_SQL["clear_flag"], **values)
    elif await session.execute(_SQL["flag_if_suspect"], **values):
        return None
    read_before = await coverage.days_read_since(session, stream.id, window, coverage.ANY_TIME)
    origin = CANCELLED if cancelled and len(read_before) < len(window) else API
    days = await coverage.claim_days(session, stream.id, window, request.requested_at, origin)
    replaced = await session.fetch_one(_SQL["delete_replaced"], **values)
    changed = replaced.lines_lost + await session.execute(_SQL["insert_new"], **values)
    removed = 0
    if request.explicit and not cancelled:
        removed = await session.execute(_SQL["delete_unlisted"], **values)
    if window.end >= utc_day(request.planned_at) - DAY:
        await coverage.record_good_pull(session, stream.id, request.requested_at)
    note = f"{stream.account} orders {window}: {removed:,} stored rows were removed, as the report lacks them"
    return PullResult(found.rows, 0 if by_update else len(days), note if removed else "", changed + removed)

"""Replace a stored day with an answer, in one transaction with its coverage, unless the stored day is newer.

An empty answer for a day that has rows is suspect: the rows stay, and the stream is flagged. While it is flagged, no
empty answer is believed. An answer with rows clears the flag, and so does a re-read that a person asked for.
"""

from enum import Enum, auto

from sellerflow.core.days import Window
from sellerflow.ingest.daily.source import Answer, DailySource, DayLoader, Rows, Stream
from sellerflow.ingest.pulls import PullResult
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.coverage import claim_days, lock_source
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


class SuspectEmpty(Enum):
    """Why an empty answer was not believed."""

    DAY_HAS_ROWS = auto()
    STREAM_IS_FLAGGED = auto()


async def load_day(
    warehouse: Warehouse,
    source: DailySource,
    stream: Stream,
    loader: DayLoader[Rows],
    answer: Answer[Rows],
    *,
    accept_empty: bool,
) -> PullResult | SuspectEmpty:
    day = answer.day
    async with warehouse.transaction() as session:
        await lock_source(session, stream.id)
        state = await session.fetch_one(_SQL["state"], source_id=stream.id, day=day)
        stored = await loader.read_stored(session, day)
        if (read_at := stored.read_at or state.requested_at) and read_at > answer.requested_at:
            return PullResult()
        if answer.rows or accept_empty:
            if state.suspect_empty:
                await session.execute(_SQL["set_suspect_empty"], source_id=stream.id, day=None)
        elif not state.suspect_empty and await source.keep_outdated(session, stream.account, day):
            # Amazon may have dropped so old a day. Flagging the stream would then fail every night.
            return PullResult()
        elif stored.has_rows:
            await session.execute(_SQL["set_suspect_empty"], source_id=stream.id, day=day)
            return SuspectEmpty.DAY_HAS_ROWS
        elif state.suspect_empty:
            return SuspectEmpty.STREAM_IS_FLAGGED
        if answer.whole:
            await claim_days(session, stream.id, Window(day, day), answer.requested_at, source.origin)
        return PullResult(len(answer.rows), changed=await loader.replace(session, answer))

"""Plan a snapshot source's pulls, and read and store one stream."""

from datetime import UTC, datetime
from typing import Any

from sellerflow.core.days import Window
from sellerflow.core.durations import rough_duration
from sellerflow.errors import EmptyReport, SellerflowError, WarehouseUnavailable
from sellerflow.ingest.connector import SourcePlanner
from sellerflow.ingest.pulls import Plan, PullResult, RetryPolicy, log, record_failure
from sellerflow.ingest.scope import Scope
from sellerflow.ingest.snapshot.source import SnapshotSource, Stream
from sellerflow.ingest.totals import describe_rows
from sellerflow.runtime import Runtime
from sellerflow.warehouse import coverage
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


def suspect_empty(source: str, answer: str = "the answer") -> EmptyReport:
    return EmptyReport(
        f"{answer} is empty where the warehouse holds rows, so they were kept. If they are really gone, "
        f"run `sellerflow backfill --start DATE --end DATE --source {source}`"
    )


class SnapshotPlanner(SourcePlanner):
    def __init__(self, source: SnapshotSource, runtime: Runtime, scope: Scope) -> None:
        self._source = source
        self._runtime = runtime
        self._scope = scope
        self._night_planned = False

    async def night(self) -> Plan:
        self._night_planned = True
        return self._plan(await self._streams())

    async def backfill(self) -> Plan:
        """Pull the streams that are stale, or whose last pull failed."""
        oldest = self._runtime.clock.now() - self._source.policy(self._runtime.settings).stale_after
        streams = [] if self._night_planned else await self._streams()
        return self._plan(
            [
                each
                for each in streams
                if each.coverage.last_error or (each.coverage.last_good_at or coverage.ANY_TIME) < oldest
            ]
        )

    async def reread(self, window: Window) -> Plan:
        """A re-read believes an empty answer, so one that is meant for other sources' past days leaves this out."""
        name, streams = self._source.name, await self._streams()
        if self._scope.source or self._runtime.clock.now().astimezone(UTC).date() in window:
            return self._plan(streams, window)
        note = f"Not read: {name}, which is not read by the day. `--source {name}` reads it as it is today."
        return Plan(notes=[note] if streams else [])

    async def _streams(self) -> list[Stream]:
        return await self._source.streams(self._runtime, self._runtime.clock.now(), self._scope)

    def _plan(self, streams: list[Stream], asked: Window | None = None) -> Plan:
        return Plan([SnapshotPull(self._runtime, self._source, stream, asked) for stream in streams])


class SnapshotPull:
    def __init__(
        self, runtime: Runtime, source: SnapshotSource, stream: Stream, asked: Window | None
    ) -> None:
        policy = source.policy(runtime.settings)
        has_several = [key.owner for key in source.keys(runtime.settings)].count(stream.account) > 1
        self.name = f"{stream.account} {source.name} {stream.report if has_several else ''}".strip()
        self.policy = RetryPolicy(policy.retries, policy.retry_delay, policy.timeout)
        self.result = PullResult()
        self._runtime = runtime
        self._source = source
        self._stream = stream
        self._asked = asked
        self._loader = source.loader(runtime, stream)

    async def run(self) -> PullResult:
        runtime, requested_at = self._runtime, self._runtime.clock.now()
        log.info("%s: reading", self.name)
        try:
            self._stream.refuse_second_name(f"{self._source.name} rows")
            self.result = await self._store(await self._loader.fetch(self._asked), requested_at)
        except WarehouseUnavailable:
            raise
        except SellerflowError as error:
            await record_failure(runtime, [self._stream.id], error)
            raise
        took = rough_duration(runtime.clock.now() - requested_at)
        log.info("%s: took %s: %s", self.name, took, describe_rows(self.result.rows, self.result.changed))
        return self.result

    async def _store(self, rows: Any, requested_at: datetime) -> PullResult:
        """Store the answer in one transaction with its time, unless a newer one is stored."""
        source, stream, day = self._source, self._stream, requested_at.astimezone(UTC).date()
        async with self._runtime.warehouse.transaction() as session:
            await coverage.lock_source(session, stream.id)
            if await session.fetch(_SQL["has_newer"], source_id=stream.id, requested_at=requested_at):
                return PullResult()
            if not len(rows) and not self._asked and await self._loader.has_rows(session):
                raise suspect_empty(source.name)
            changed = await self._loader.replace(session, rows, requested_at)
            await coverage.claim_days(session, stream.id, Window(day, day), requested_at, source.origin)
            await session.execute(_SQL["stored"], source_id=stream.id, requested_at=requested_at)
        return PullResult(len(rows), days=1, changed=changed)

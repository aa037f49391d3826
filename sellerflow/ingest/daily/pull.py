"""Read and store one stream's days, one after another.

Amazon's rate limit is per account, so reading days in parallel would finish no sooner. The readers would only wait
for each other, and their page tokens would expire meanwhile.

An empty answer for a day that has rows is suspect: the rows stay, and the stream is flagged. While it is flagged, no
empty answer is believed. An answer with rows clears the flag, and so does a re-read that a person asked for.

Amazon does not say how long it keeps a day. Days before the history are read newest first, and those at the end for
which it gives nothing count as dropped, unless they are recent: they fail no pull, and they stay gaps.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import date, datetime
from enum import Enum, auto
from typing import Any

from sellerflow.core.days import Window, describe_days
from sellerflow.core.durations import rough_duration
from sellerflow.errors import (
    AnswerLost,
    EmptyReport,
    MalformedReport,
    Refused,
    SellerflowError,
    Transient,
    WarehouseUnavailable,
)
from sellerflow.ingest.daily.source import Answer, DailySource, Stream
from sellerflow.ingest.pulls import PullResult, RetryPolicy, log, record_failure
from sellerflow.ingest.totals import describe_rows
from sellerflow.runtime import Runtime
from sellerflow.warehouse import coverage
from sellerflow.warehouse.statements import statements

_MAX_FAILURES_IN_A_ROW = 5
_DAYS_SURELY_KEPT = 90
_SQL = statements(__file__)


class SuspectEmpty(Enum):
    """Why an empty answer was not believed."""

    DAY_HAS_ROWS = auto()
    STREAM_IS_FLAGGED = auto()


class DailyPull:
    def __init__(
        self,
        runtime: Runtime,
        source: DailySource,
        stream: Stream,
        days: Collection[date],
        *,
        gaps: Collection[date] = (),
        gaps_until: datetime | None = None,
        accept_empty: bool = False,
    ) -> None:
        """Reads `days`, and then those `gaps` that are still missing. It starts no gap after `gaps_until`."""
        policy = source.policy(runtime.settings)
        self._history = source.history(runtime.settings, runtime.clock.now())
        self._gaps = set(gaps) - set(days)
        first = {day for day in days if day >= self._history.start}
        self._remaining = [*sorted(first, reverse=True), *sorted({*days, *gaps} - first, reverse=True)]
        self.name = f"{stream.account} {source.name}"
        self.policy = RetryPolicy(
            policy.retries, policy.retry_delay, policy.day_timeout * len(self._remaining)
        )
        self.result = PullResult()
        self._runtime = runtime
        self._source = source
        self._stream = stream
        self._loader = source.loader(runtime, stream)
        self._recent = source.recent_days(runtime.settings, runtime.clock.now())
        self._gaps_until = gaps_until
        self._accept_empty = accept_empty
        self._failed: dict[date, SellerflowError] = {}
        self._removed = 0
        self._empty_after_days = policy.empty_after_days
        self._oldest_given = date.max

    async def run(self) -> PullResult:
        runtime, began = self._runtime, self._runtime.clock.now()
        log.info("%s: reading %s", self.name, describe_days(self._remaining))
        try:
            self._stream.refuse_second_name(self._source.report)
            await self._read_days()
        except WarehouseUnavailable:
            raise
        except SellerflowError as error:
            await record_failure(runtime, [self._stream.id], error)
            raise
        finally:
            took = rough_duration(runtime.clock.now() - began)
            rows = describe_rows(self.result.rows, self.result.changed)
            log.info("%s: ended after %s, with %s", self.name, took, rows)
        notes = [
            self._removed and f"Amazon's answer is empty, so {self._removed:,} stored rows were removed",
            self._remaining
            and f"`sellerflow backfill` will read the remaining {describe_days(self._remaining)}",
        ]
        return replace(self.result, note="; ".join(f"{self.name}: {note}" for note in notes if note))

    async def _read_days(self) -> None:
        postponed: list[Answer[Any]] = []
        not_given: set[date] = set()
        failures_in_a_row = 0
        # Days that failed in an earlier attempt go last, so that they cannot keep the others from being read.
        for day in sorted(self._remaining, key=lambda day: day in self._failed):
            if failures_in_a_row == _MAX_FAILURES_IN_A_ROW:
                break
            if not await self._is_due(day):
                continue
            try:
                answer = await self._loader.fetch(day)
            except (AnswerLost, MalformedReport, Refused) as error:
                only_refusal = isinstance(error, Refused) and not (self._failed or self._accept_empty)
                if only_refusal and await self._keep_outdated(day):
                    continue
                if isinstance(error, Refused) and error.status == 400 and self._is_old(day):
                    not_given.add(day)
                self._failed[day] = error
                log.warning("%s: %s was not read: %s", self.name, day, error)
                failures_in_a_row += 1
                continue
            if not answer.rows and self._may_be_listed_empty(day):
                if not await self._keep_outdated(day):
                    not_given.add(day)
                    postponed.append(answer)
                    # A quiet week must not hide older rows, so only days that were already found lost end the search.
                    kept = self._stream.coverage.retention_days
                    failures_in_a_row += kept is not None and self._newer_days(day) >= kept
                continue
            failures_in_a_row, self._oldest_given = 0, min(self._oldest_given, day)
            if await self._load(answer) is SuspectEmpty.STREAM_IS_FLAGGED:
                postponed.append(answer)
        dropped = {day for day in not_given if day < self._oldest_given}
        # The newest days are read first and are often empty. An older day with rows may have removed the doubt since.
        for answer in postponed:
            if answer.day not in dropped:
                await self._load(answer)
        if self._failed.keys() <= dropped:
            await self._record_dropped(dropped, failures_in_a_row == _MAX_FAILURES_IN_A_ROW)
        self._raise_for_failed_days()

    async def _keep_outdated(self, day: date) -> bool:
        """Give up on the day if it is outdated. Amazon may have dropped it, and that must not fail every night."""
        if kept := await self._source.keep_outdated(self._runtime.warehouse, self._stream.account, day):
            self._finish(day)
        return bool(kept)

    def _is_old(self, day: date) -> bool:
        return (
            day < self._history.start
            and self._newer_days(day) >= _DAYS_SURELY_KEPT
            and not self._accept_empty
        )

    def _may_be_listed_empty(self, day: date) -> bool:
        limit = self._empty_after_days
        return self._is_old(day) and limit is not None and self._newer_days(day) >= limit

    def _newer_days(self, day: date) -> int:
        return (self._history.end - day).days

    async def _record_dropped(self, dropped: set[date], gave_up: bool) -> None:
        """Store how many days Amazon keeps, or forget that once it has given an older day."""
        warehouse, stream = self._runtime.warehouse, self._stream
        self._failed.clear()
        # If the time for gaps ran out first, an older day might still have been given.
        if dropped and (gave_up or min(self._remaining) in dropped):
            self._remaining = [day for day in self._remaining if day > max(dropped)]
            await coverage.record_retention(warehouse, stream.id, self._newer_days(max(dropped)))
        elif (kept := stream.coverage.retention_days) and self._newer_days(self._oldest_given) >= kept:
            await coverage.record_retention(warehouse, stream.id, None)

    async def _is_due(self, day: date) -> bool:
        if day not in self._gaps:
            return True
        if await coverage.days_read_since(
            self._runtime.warehouse, self._stream.id, Window(day, day), coverage.ANY_TIME
        ):
            self._finish(day)
            return False
        return self._gaps_until is None or self._runtime.clock.now() < self._gaps_until

    async def _load(self, answer: Answer[Any]) -> SuspectEmpty | None:
        loaded = await self._replace_day(answer)
        if isinstance(loaded, SuspectEmpty):
            self._failed[answer.day] = EmptyReport(
                f"Amazon's answer is empty where the warehouse holds {self._source.report}, so the stored rows "
                "were kept and no empty answer is believed. If they are really gone, run "
                "`sellerflow backfill --start DATE --end DATE`"
            )
            return loaded
        self._finish(answer.day)
        so_far, took = self.result, rough_duration(self._runtime.clock.now() - answer.requested_at)
        self.result = PullResult(
            so_far.rows + loaded.rows, so_far.days + answer.whole, changed=so_far.changed + loaded.changed
        )
        log.info(
            "%s: %s took %s: %s", self.name, answer.day, took, describe_rows(loaded.rows, loaded.changed)
        )
        self._removed += 0 if answer.rows else loaded.changed
        if answer.day in self._recent and not any(day in self._recent for day in self._remaining):
            await self._record_good_pull()
        return None

    async def _replace_day(self, answer: Answer[Any]) -> PullResult | SuspectEmpty:
        """Store the answer in one transaction with its coverage, unless the stored day is newer."""
        source, stream, day, requested_at = self._source, self._stream, answer.day, answer.requested_at
        async with self._runtime.warehouse.transaction() as session:
            await coverage.lock_source(session, stream.id)
            state = await session.fetch_one(_SQL["state"], source_id=stream.id, day=day)
            stored = await self._loader.read_stored(session, day)
            if (read_at := stored.read_at or state.requested_at) and read_at > requested_at:
                return PullResult()
            if answer.rows or self._accept_empty:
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
                await coverage.claim_days(session, stream.id, Window(day, day), requested_at, source.origin)
            return PullResult(len(answer.rows), changed=await self._loader.replace(session, answer))

    def _finish(self, day: date) -> None:
        self._remaining.remove(day)
        self._failed.pop(day, None)

    async def _record_good_pull(self) -> None:
        """Date it by the oldest answer among the recent days. Reading only yesterday would miss late rows."""
        warehouse, source_id = self._runtime.warehouse, self._stream.id
        stamps = (await coverage.read_request_times(warehouse, self._source.name, len(self._recent)))[
            source_id
        ]
        if all(day in stamps for day in self._recent):
            async with warehouse.transaction() as session:
                await coverage.record_good_pull(session, source_id, min(stamps[day] for day in self._recent))

    def _raise_for_failed_days(self) -> None:
        if self._failed:
            # Prefer a transient error, so that the pull is attempted again.
            error = max(self._failed.values(), key=lambda error: isinstance(error, Transient))
            days = [day for day, other in self._failed.items() if type(other) is type(error)]
            raise type(error)(f"could not load {describe_days(days)}: {error}")

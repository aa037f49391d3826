"""One account's days, read one after another.

Amazon meters the account, so reading days side by side would finish no sooner. They would only wait for each
other, with their page tokens running out meanwhile.
"""

from collections.abc import Collection
from dataclasses import replace
from datetime import UTC, date, datetime

from sellerflow.amazon.finances import PageTokenExpired
from sellerflow.core.days import Window, describe_days
from sellerflow.core.durations import rough_duration
from sellerflow.errors import (
    AnswerLost,
    EmptyReport,
    MalformedReport,
    Refused,
    SellerflowError,
    SettingsError,
    Transient,
    WarehouseUnavailable,
)
from sellerflow.ingest.pulls import PullResult, RetryPolicy, log
from sellerflow.ingest.totals import rows_read
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.load import keep_as_stored, load_day
from sellerflow.sources.settlements.reader import Reader, Reading
from sellerflow.sources.settlements.sources import KIND, SettlementsSource, recent_days
from sellerflow.warehouse.coverage import days_read_since, read_stamps, record_error, record_good_pull

_EVER = datetime.min.replace(tzinfo=UTC)
_MAX_FAILURES_IN_A_ROW = 5
_NOT_BELIEVED = (
    "Amazon's answer is empty where the warehouse holds transactions, so the stored rows were kept and no empty "
    "answer is believed. If they are really gone, run `sellerflow backfill --start DATE --end DATE`"
)


class SettlementPull:
    def __init__(
        self,
        runtime: Runtime,
        source: SettlementsSource,
        days: Collection[date],
        *,
        gaps: Collection[date] = (),
        gaps_until: datetime | None = None,
        overrule: bool = False,
    ) -> None:
        """Reads `days`, then those `gaps` that are still missing. With `overrule`, an empty answer is believed."""
        settings = runtime.settings.settlements
        self._gaps = set(gaps) - set(days)
        self._left = [*sorted(days, reverse=True), *sorted(self._gaps, reverse=True)]
        self.name = f"{source.account} settlements"
        self.policy = RetryPolicy(
            settings.retries, settings.retry_delay, settings.day_timeout * len(self._left)
        )
        self.pulled = PullResult()
        self._runtime = runtime
        self._source = source
        self._reader = Reader(runtime, source.account)
        self._recent = recent_days(runtime.settings, runtime.clock.now())
        self._gaps_until = gaps_until
        self._overrule = overrule
        self._failed: dict[date, SellerflowError] = {}
        self._overruled = 0

    async def run(self) -> PullResult:
        began = self._runtime.clock.now()
        log.info("%s: reading %s", self.name, describe_days(self._left))
        try:
            await self._attempt()
        except WarehouseUnavailable:
            raise
        except SellerflowError as error:
            message = self._runtime.settings.origin.add_block_hints(str(error))
            await record_error(self._runtime.warehouse, [self._source.id], message, self._runtime.clock.now())
            raise
        finally:
            took = rough_duration(self._runtime.clock.now() - began)
            rows = rows_read(self.pulled.rows, self.pulled.changed)
            log.info("%s: ended after %s, with %s", self.name, took, rows)
        notes = [
            self._overruled and f"Amazon's answer is empty, so {self._overruled:,} stored rows were removed",
            self._left and f"`sellerflow backfill` will read the remaining {describe_days(self._left)}",
        ]
        return replace(self.pulled, note="; ".join(f"{self.name}: {note}" for note in notes if note))

    async def _attempt(self) -> None:
        if (first := self._source.first_name) != self._source.account:
            raise SettingsError(
                f"accounts.{self._source.account}: this seller's transactions are stored under the name {first}, "
                f"and a second name would count them twice. Run `sellerflow accounts rename {first} "
                f"{self._source.account}`, or call the account {first} again"
            )
        doubted: list[Reading] = []
        in_a_row = 0
        # Days that failed before go last, so that a run of bad ones cannot keep the others waiting for ever.
        for day in sorted(self._left, key=lambda day: day in self._failed):
            if not await self._is_due(day):
                continue
            try:
                reading = await self._reader.read(day)
            except (AnswerLost, MalformedReport, PageTokenExpired, Refused) as error:
                # A day that is only being read again may be older than Amazon keeps, and must not fail every night.
                alone = isinstance(error, Refused) and not (self._failed or self._overrule)
                if alone and await keep_as_stored(self._runtime.warehouse, self._source, day):
                    self._finish(day)
                    continue
                self._failed[day] = error
                log.warning("%s: %s was not read: %s", self.name, day, error)
                if (in_a_row := in_a_row + 1) == _MAX_FAILURES_IN_A_ROW:
                    break
            else:
                in_a_row = 0
                if await self._load(reading) == "follows":
                    doubted.append(reading)
        # The newest days are often empty, and come before the rows which show that Amazon answers properly again.
        for reading in doubted:
            await self._load(reading)
        self._raise_for_failed_days()

    async def _is_due(self, day: date) -> bool:
        if day not in self._gaps:
            return True
        if await days_read_since(self._runtime.warehouse, self._source.id, Window(day, day), _EVER):
            self._finish(day)
            return False
        return self._gaps_until is None or self._runtime.clock.now() < self._gaps_until

    async def _load(self, reading: Reading) -> str | None:
        """Store a reading, or return why it is doubted."""
        loaded = await load_day(self._runtime, self._source, reading, overrule=self._overrule)
        if loaded.doubt:
            self._failed[reading.day] = EmptyReport(_NOT_BELIEVED)
            return loaded.doubt
        self._finish(reading.day)
        so_far, took = self.pulled, rough_duration(self._runtime.clock.now() - reading.requested_at)
        self.pulled = PullResult(
            so_far.rows + loaded.rows, so_far.days + reading.whole, changed=so_far.changed + loaded.changed
        )
        log.info("%s: %s took %s: %s", self.name, reading.day, took, rows_read(loaded.rows, loaded.changed))
        self._overruled += loaded.overruled
        if reading.day in self._recent and not any(day in self._recent for day in self._left):
            await self._record_good_pull()
        return None

    def _finish(self, day: date) -> None:
        self._left.remove(day)
        self._failed.pop(day, None)

    async def _record_good_pull(self) -> None:
        """The recent days are as fresh as the oldest reading among them. Yesterday alone lacks what came late."""
        warehouse, source_id = self._runtime.warehouse, self._source.id
        stamps = (await read_stamps(warehouse, KIND, len(self._recent)))[source_id]
        if all(day in stamps for day in self._recent):
            async with warehouse.transaction() as session:
                await record_good_pull(session, source_id, min(stamps[day] for day in self._recent))

    def _raise_for_failed_days(self) -> None:
        if self._failed:
            # One that another attempt may cure comes first, so that there is another attempt.
            error = max(self._failed.values(), key=lambda error: isinstance(error, Transient))
            days = [day for day, other in self._failed.items() if type(other) is type(error)]
            raise type(error)(f"could not load {describe_days(days)}: {error}")

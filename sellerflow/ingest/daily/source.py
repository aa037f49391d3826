"""What a daily source declares, and the streams and days that follow from it."""

from collections.abc import Awaitable, Callable, Collection, Sized
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, Generic, Protocol, TypeVar

from sellerflow.core.days import DAY, Window, last_days
from sellerflow.health.verdict import Verdict
from sellerflow.ingest.connector import nothing
from sellerflow.ingest.scope import EVERYTHING, Scope
from sellerflow.ingest.streams import Stream as Stream
from sellerflow.ingest.streams import open_streams
from sellerflow.runtime import Runtime
from sellerflow.settings import Account, Settings
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.coverage import Coverage, SourceKey

Rows = TypeVar("Rows", bound=Sized)


@dataclass(frozen=True, kw_only=True)
class DailyPolicy:
    """How much is read, and how often it is tried."""

    lookback_days: int
    """How many finished days every night reads again."""
    history_days: int
    """How far back the first pull reads. A day that is missed after that is a gap however old it is."""
    empty_after_days: int | None = None
    """The age from which Amazon may answer with nothing for a day that it has dropped."""
    pull_stale_after: timedelta = timedelta(hours=26)
    gap_time: timedelta = timedelta(minutes=30)
    """How long into a night gaps are still read. The rest is left for a backfill."""
    day_timeout: timedelta = timedelta(hours=1)
    retries: int = 2
    retry_delay: timedelta = timedelta(minutes=1)


@dataclass(frozen=True)
class Answer(Generic[Rows]):
    """Everything that Amazon lists for one day."""

    day: date
    requested_at: datetime
    rows: Rows
    whole: bool = True
    """False for a day that has not ended. Its rows are stored, but the day does not count as covered."""


@dataclass(frozen=True)
class StoredDay:
    has_rows: bool
    read_at: datetime | None = None
    """When it was last requested. Only a source that reads today must say, since coverage omits partial days."""


class DayLoader(Protocol[Rows]):
    """Fetches and stores the days of one stream. Each pull makes its own."""

    async def fetch(self, day: date) -> Answer[Rows]: ...

    async def read_stored(self, session: Session, day: date) -> StoredDay: ...

    async def replace(self, session: Session, answer: Answer[Rows]) -> int:
        """Make the day's stored rows equal the answer's. Return how many were added, rewritten or removed."""


@dataclass(frozen=True, kw_only=True)
class DailySource:
    name: str
    report: str
    """What its rows are, in the plural. It is stored with the coverage, and names the verdict."""
    origin: str
    """The API that it reads. It is stored with each covered day."""
    is_on: Callable[[Account], bool]
    policy: Callable[[Settings], DailyPolicy]
    loader: Callable[[Runtime, Stream], DayLoader[Any]]
    delay: timedelta = timedelta()
    """How long after midnight a day can first be read to its end."""
    reads_today: bool = False
    unsettled_days: Callable[[Warehouse, str], Awaitable[Collection[date]]] = nothing
    """An account's older days that each night reads again, because their rows will still change."""
    outdated_days: Callable[[Warehouse, str], Awaitable[Collection[date]]] = nothing
    """An account's days to read once more, because an earlier release stored less of them."""
    keep_outdated: Callable[[Session | Warehouse, str, date], Awaitable[object]] = nothing
    """Give up on reading an outdated day again. The result is false if the day is not outdated."""
    extra_verdicts: Callable[[Runtime, Verdict, Coverage], Awaitable[list[Verdict]]] = nothing
    """Judges a stream on more than its coverage. It is given a verdict that only names the stream."""

    def today(self, now: datetime) -> date:
        """The first day that cannot be read to its end."""
        return (now - self.delay).astimezone(UTC).date()

    def recent_days(self, settings: Settings, now: datetime) -> Window:
        """The finished days that every night reads."""
        return last_days(self.policy(settings).lookback_days, self.today(now) - DAY)

    def history(self, settings: Settings, now: datetime) -> Window:
        """The days that the settings ask for. A refusal of one of them is an error."""
        return last_days(self.policy(settings).history_days, self.today(now) - DAY)

    def backfill_window(self, settings: Settings, now: datetime, coverage: Coverage) -> Window:
        """The days that count as gaps while they are missing: the history, and all since the first known day."""
        history = self.history(settings, now)
        return Window(min(history.start, coverage.first_day), history.end)

    def healable_window(self, settings: Settings, now: datetime, coverage: Coverage) -> Window:
        """The same, without the days before the history that Amazon was found to have dropped."""
        window = self.backfill_window(settings, now, coverage)
        if coverage.retention_days is None:
            return window
        return window & last_days(
            max(coverage.retention_days, self.policy(settings).history_days), window.end
        )

    def keys(self, settings: Settings) -> dict[str, SourceKey]:
        """The key of each stream that the settings ask for, by account."""
        return {
            name: SourceKey(name, account.stored_seller_key, self.report)
            for name, account in settings.accounts.items()
            if self.is_on(account)
        }

    async def streams(self, runtime: Runtime, now: datetime, scope: Scope = EVERYTHING) -> list[Stream]:
        """The streams to pull. New ones are registered."""
        keys = [key for name, key in self.keys(runtime.settings).items() if scope.covers(self.name, name)]
        oldest = self.history(runtime.settings, now).start
        return await open_streams(runtime.warehouse, self.name, keys, oldest, now)

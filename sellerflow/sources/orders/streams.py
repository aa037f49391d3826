"""Each account has two streams of UTC days: those on which orders were placed, and those on which they changed."""

from dataclasses import dataclass
from datetime import UTC, date, datetime

from sellerflow.core.days import DAY, Window, last_days
from sellerflow.runtime import Runtime
from sellerflow.settings import Account, Settings
from sellerflow.warehouse.coverage import Coverage, SourceKey, read_coverage

NAME = "orders"
API = "sp_api"
"""The column `api` of these reports' requests."""
CANCELLED = "cancelled"
"""The origin of days that count as empty only because Amazon cancelled their first report."""
ROLE = "Inventory and Order Tracking"
MAX_REPORT_DAYS = 30
_RETENTION = DAY * 729
"""One day short of two years, so that the start of the oldest day is still within them."""


@dataclass(frozen=True)
class Report:
    name: str
    type: str
    by_update: bool

    def key(self, name: str, account: Account) -> SourceKey:
        return SourceKey(name, account.stored_seller_key, self.name)


BY_DATE = Report("orders", "GET_FLAT_FILE_ALL_ORDERS_DATA_BY_ORDER_DATE_GENERAL", by_update=False)
BY_UPDATE = Report("order updates", "GET_FLAT_FILE_ALL_ORDERS_DATA_BY_LAST_UPDATE_GENERAL", by_update=True)


def utc_day(at: datetime) -> date:
    return at.astimezone(UTC).date()


@dataclass(frozen=True)
class Stream:
    key: SourceKey
    report: Report
    coverage: Coverage

    @property
    def id(self) -> int:
        return self.coverage.source_id

    @property
    def account(self) -> str:
        return self.key.owner

    def available(self, now: datetime) -> Window:
        """Updates are read up to the present, so they bring today's orders too."""
        today = utc_day(now)
        return Window(today - _RETENTION, today if self.report.by_update else today - DAY)

    def history(self, settings: Settings, now: datetime) -> Window:
        """The finished days to hold. Updates are followed from the first pull on, however long an outage lasts."""
        yesterday = utc_day(now) - DAY
        if self.report.by_update:
            return Window(self.coverage.tracked_from, yesterday) & self.available(now)
        return last_days(settings.orders.history_days, yesterday) & self.available(now)

    def due(self, settings: Settings, now: datetime) -> Window:
        """The days since the first run, and back to the oldest failed pull. Older ones wait for their turn."""
        return self.history(settings, now) & Window(self.coverage.tracked_from, date.max)


def is_on(account: Account) -> bool:
    return account.pulls("orders")


def wanted_keys(settings: Settings) -> dict[SourceKey, Report]:
    return {
        report.key(name, account): report
        for name, account in settings.accounts.items()
        if is_on(account)
        for report in (BY_DATE, BY_UPDATE)
    }


async def read_streams(runtime: Runtime) -> dict[SourceKey, Stream]:
    """The streams that the settings ask for, without those that no run has registered yet."""
    wanted = wanted_keys(runtime.settings)
    known = await read_coverage(runtime.warehouse, NAME) if wanted else {}
    return {key: Stream(key, report, known[key]) for key, report in wanted.items() if key in known}

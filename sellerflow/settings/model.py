"""The whole of the settings."""

from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Self
from zoneinfo import ZoneInfo

import psycopg
from psycopg.conninfo import conninfo_to_dict
from pydantic import Field, PrivateAttr, SecretStr, field_validator, model_validator

from sellerflow.errors import BadBlock, BadInput
from sellerflow.settings.accounts import Account, AccountName
from sellerflow.settings.alerts import AlertsSettings
from sellerflow.settings.deployment import AutomationSettings, PoolSettings, ServerSettings
from sellerflow.settings.feeds import FeedSettings, FeedsFreshness
from sellerflow.settings.fields import CurrencyCode, Interval, RedisUrl, Table, ZoneName
from sellerflow.settings.origin import Origin
from sellerflow.settings.pulls.ads import AdsSettings, ReportName
from sellerflow.settings.pulls.exchange_rates import ExchangeRateSettings, ExchangeRatesFreshness
from sellerflow.settings.pulls.fba_stock import FbaStockFreshness, FbaStockSettings, StockCoverSettings
from sellerflow.settings.pulls.orders import OrderSettings, OrdersFreshness
from sellerflow.settings.pulls.payouts import PayoutSettings, PayoutsFreshness
from sellerflow.settings.pulls.settlements import SettlementSettings, SettlementsFreshness
from sellerflow.settings.schedules import Schedules


class AdsFreshness(Table):
    stale_after: Interval = timedelta(hours=26)
    """How old the last good pull may be, and how long a finished day may stay missing."""
    reports: dict[ReportName, Interval] = Field(default={})
    """A threshold of its own for a report, in place of stale_after."""

    def threshold(self, report: str) -> timedelta:
        return next((value for name, value in self.reports.items() if name == report), self.stale_after)


class Freshness(Table):
    ads: AdsFreshness = AdsFreshness()
    settlements: SettlementsFreshness = SettlementsFreshness()
    orders: OrdersFreshness = OrdersFreshness()
    payouts: PayoutsFreshness = PayoutsFreshness()
    fba_stock: FbaStockFreshness = FbaStockFreshness()
    exchange_rates: ExchangeRatesFreshness = ExchangeRatesFreshness()
    feeds: FeedsFreshness = FeedsFreshness()


class Settings(Table):
    database_url: SecretStr | None = None
    """The warehouse, Postgres 15 or newer. Absent: a private Postgres under home."""
    redis_url: RedisUrl | None = None
    """Where workers share their counts of calls to Amazon. Absent: each process counts alone."""
    home: Path = Path("~/.sellerflow")
    """The folder for the private Postgres and the local Prefect server. Usually set as SELLERFLOW_HOME."""
    timezone: ZoneName = "UTC"
    """The time zone of the schedules that name an hour or a day. Read by sellerflow deploy."""
    reporting_currency: CurrencyCode | None = None
    """The currency in which stores are added up, such as EUR. Absent: no exchange rates are pulled."""
    accounts: dict[AccountName, Account] = Field(default={})
    ads: AdsSettings = AdsSettings()
    settlements: SettlementSettings = SettlementSettings()
    orders: OrderSettings = OrderSettings()
    payouts: PayoutSettings = PayoutSettings()
    fba_stock: FbaStockSettings = FbaStockSettings()
    stock_cover: StockCoverSettings = StockCoverSettings()
    exchange_rates: ExchangeRateSettings = ExchangeRateSettings()
    feeds: FeedSettings = FeedSettings()
    freshness: Freshness = Freshness()
    alerts: AlertsSettings = AlertsSettings()
    server: ServerSettings = ServerSettings()
    pool: PoolSettings = PoolSettings()
    schedules: Schedules = Schedules()
    automations: AutomationSettings = AutomationSettings()

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def run_per_account_fault(self) -> str:
        """Why `pool.run_per_account` cannot work with the other settings. Empty if it can."""
        if self.pool.free_plan:
            return "pool.run_per_account: it needs a work pool, and pool.free_plan has none. Turn one of them off"
        if not self.redis_url:
            return (
                "pool.run_per_account: without redis_url, each run would count its calls to Amazon alone. "
                "Set redis_url to a Redis that every worker can reach"
            )
        return ""

    def with_origin(self, origin: Origin) -> Self:
        copy = self.model_copy()
        copy._origin = origin
        return copy

    def local_day(self, at: datetime) -> date:
        """The day in the seller's `timezone`."""
        return at.astimezone(ZoneInfo(self.timezone)).date()

    def account(self, name: str) -> Account:
        """The account that a user named."""
        if name not in self.accounts and name in self.origin.unusable:
            raise BadBlock(str(self.origin.unusable[name]))
        if name not in self.accounts:
            raise BadInput(f"there is no account {name!r}. The settings have {', '.join(self.accounts)}")
        return self.accounts[name]

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @field_validator("database_url")
    @classmethod
    def _postgres_url(cls, secret: SecretStr | None) -> SecretStr | None:
        if secret is None:
            return None
        scheme, _, rest = secret.get_secret_value().strip().partition("://")
        url = f"postgresql://{rest}"
        try:
            # A bare @ or / in a password moves part of it into another field, which errors would show.
            parts = conninfo_to_dict(url)
            malformed = any("@" in str(parts.get(name, "")) for name in ("host", "port", "dbname"))
        except psycopg.Error:
            malformed = True
        if malformed or scheme.partition("+")[0] not in ("postgresql", "postgres"):
            raise ValueError(
                "must look like postgresql://USER:PASSWORD@HOST:5432/DATABASE, "
                "with any @, / or % in the password percent-encoded"
            )
        return SecretStr(url)

    @field_validator("accounts")
    @classmethod
    def _each_seller_once(cls, accounts: dict[str, Account]) -> dict[str, Account]:
        owners: dict[str, str] = {}
        for name, account in accounts.items():
            owner = owners.setdefault(account.seller_key, name)
            if owner != name:
                raise ValueError(
                    f"{owner} and {name} have the same seller_id and region. Amazon gives them one quota, "
                    "one stock and one ledger, so list all their marketplaces in one account"
                )
        return accounts

    @model_validator(mode="after")
    def _ceiling_fits_every_marketplace(self) -> Self:
        for name, account in self.accounts.items():
            if account.sp_api and self.feeds.burst_limit < (count := len(account.marketplaces)):
                raise ValueError(
                    f"feeds.burst_limit: {self.feeds.burst_limit} is below the {count} marketplaces of account "
                    f"{name}. One round of prices is a feed for each, so the ceiling, which is there to stop "
                    f"a storm, would itself starve the last of them. Set it to {count} or more, and use "
                    "feeds.quota_limit to send more slowly"
                )
        return self

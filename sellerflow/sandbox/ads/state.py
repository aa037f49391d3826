"""The state of the Ads API, which both reporting versions share and a test can read and change."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from operator import add
from typing import Any, Literal

from ..trade import Trade
from ..trade.stores import Store, each_day
from ..world import MARKETPLACES, World, seeded_numbers
from .attribution import Conversion, conversions
from .entities import GRAINS, PRODUCTS, Campaign, Profile, make_campaign, parts
from .figures import (
    TRAFFIC_FINAL_AT_AGE,
    Activity,
    Totals,
    campaign_traffic,
    console_window,
    split_among_parts,
)

Row = dict[str, Any]
_MAX_PROCESSING_TIME = timedelta(seconds=20)


@dataclass(eq=False)
class AdsReport:
    """A requested report, as hooks and tests see it."""

    id: str
    account: str
    profile_id: str
    marketplace: str
    product: str
    report: str
    """The report's level of detail: a key of `GRAINS`."""
    start: date
    end: date
    created_at: datetime
    name: str | None
    configuration: dict[str, Any]
    ready_at: datetime | None = None
    fails: bool = False
    parts: list[bytes] = field(default_factory=list, repr=False)
    """Its files. A v3 report has exactly one."""

    def status(self, at: datetime) -> str:
        if self.ready_at is None:
            return "PENDING"
        if at >= self.ready_at:
            return "FAILED" if self.fails else "COMPLETED"
        processing_time = min(_MAX_PROCESSING_TIME, (self.ready_at - self.created_at) / 10)
        return "PENDING" if at < self.ready_at - processing_time else "PROCESSING"


@dataclass(eq=False, kw_only=True)
class AdsReportV1(AdsReport):
    """`marketplace` and `product` are empty if the report covers several. `profile_id` is always empty."""

    client_id: str
    advertiser_accounts: tuple[str, ...]
    marketplaces: tuple[str, ...]
    products: tuple[str, ...]
    too_large: bool = False
    warnings: Mapping[str, Sequence[str]] = field(default_factory=dict)


@dataclass(slots=True)
class V1Options:
    """What a test may set about Reporting v1."""

    accounts: Literal["shared", "per_seller", "per_profile"] = "shared"
    extra_accounts: list[Sequence[Profile]] = field(default_factory=list)
    """Additional global accounts. Each lists profiles that already belong to another account."""
    accounts_per_page: int = 100
    empty_first_page: bool = True
    unused: Literal["null", "empty", "absent"] = "null"
    errors_in_envelope: bool = False
    running_limit: int = 1
    daily_limit: int = 100
    row_limit: int | None = None
    rows_per_part: int = 1000
    split_every: int | None = 7
    dsp_rows: int = 2
    absent_countries: set[str] = field(default_factory=set)
    filter_spelling: Literal["constant", "words"] = "constant"
    warn: Callable[[AdsReportV1], Mapping[str, Sequence[str]]] | None = None

    def optional(self, *, lists: Sequence[str] = (), values: Sequence[str] = ()) -> dict[str, object]:
        """The unused members of an answer, written as null, written as empty lists, or left out."""
        if self.unused == "null":
            return dict.fromkeys((*lists, *values))
        return {name: [] for name in lists if self.unused == "empty"}


class Ads:
    def __init__(self, world: World, trade: Trade, campaigns: int) -> None:
        self._world = world
        self._trade = trade
        self._profiles_made: list[tuple[str, str]] = []
        self.campaigns = campaigns
        self.restated_days = 42
        self.queue_time: timedelta | Callable[[AdsReport], timedelta | None] | None = timedelta(seconds=850)
        self.reports: dict[str, AdsReport] = {}
        self.profiles: list[Profile] = []
        self.ineligible: dict[tuple[str, str], Literal["empty", "400", "401"]] = {}
        self.edit_rows: Callable[[AdsReport, list[Row]], list[Row]] | None = None
        self.edit_file: Callable[[AdsReport, bytes], bytes] | None = None
        self.fail_report: Callable[[AdsReport], bool] | None = None
        self.v1 = V1Options()
        self._first_profiles = {
            (account.name, marketplace): self.add_profile(account.name, marketplace)
            for account in world.accounts.values()
            for marketplace in account.marketplaces
        }

    def add_profile(
        self, account: str, marketplace: str, type: str = "seller", seller_id: str | None = None
    ) -> Profile:
        """Give the account's Ads credentials another profile, which may be another seller's."""
        if marketplace not in MARKETPLACES:
            raise ValueError(f"No marketplace {marketplace!r}. Use a code such as GB.")
        owner = self._world.accounts[account]
        earlier = self._profiles_made.count((account, marketplace))
        self._profiles_made.append((account, marketplace))
        number, size, *_ = seeded_numbers(self._world.seed, "profile", account, marketplace, earlier)
        profile_id = (2**53 + number % (9 * 10**14)) | 1 if size % 3 == 0 else 10**14 + number % (4 * 10**15)
        profile = Profile(str(profile_id), account, marketplace, type, seller_id or owner.seller_id)
        self.profiles.append(profile)
        return profile

    def schedule(self, report: AdsReport) -> None:
        """Decide when a new report will finish, and whether it will fail."""
        wait = self.queue_time(report) if callable(self.queue_time) else self.queue_time
        report.ready_at = None if wait is None else report.created_at + wait
        report.fails = bool(self.fail_report and self.fail_report(report))

    def read_part(self, report_id: str, index: int) -> bytes | None:
        """The bytes that a download of this part gets, or None if the report has been deleted."""
        if (report := self.reports.get(report_id)) is None:
            return None
        return self.edit_file(report, report.parts[index]) if self.edit_file else report.parts[index]

    def activity(
        self, profile: Profile, product: str, grain: str, start: date, end: date, at: datetime
    ) -> Iterator[Activity]:
        """The rows of a report requested at `at`. A part with no activity on a day has no row."""
        if product not in GRAINS[grain].products:
            return
        store, today = self._store(profile), profile.store.day(at)
        days = each_day(start, min(end, today))
        for index, campaign in enumerate(self._campaigns(profile, product)):
            shares = parts(campaign, grain)
            for day in days:
                age = (today - day).days
                if traffic := campaign_traffic(campaign, day, age):
                    found = conversions(store, day).get((product, index), ()) if age else ()
                    known = [each for each in found if each.late_by <= min(age, self.restated_days)]
                    yield from split_among_parts(traffic, known, shares, grain, day, profile.store)

    def dsp_activity(self, profile: Profile, grain: str, day: date) -> Activity:
        """A row of Amazon DSP, which is no part of the trade and is in no total."""
        campaign = make_campaign(self._store(profile), profile.profile_id, "DSP", 0)
        traffic = (0, 0, 0) if grain == "purchased_products" else (9000, campaign.clicks, campaign.budget)
        return Activity(
            day, parts(campaign, grain)[0], profile.store, *traffic, [Conversion(3, campaign.budget)]
        )

    def invoiced(self, account: str, marketplace: str, day: date) -> int:
        """A day's final cost in the account's first profile. Any further profile pays by card."""
        profile = self._first_profiles[account, marketplace]
        campaigns = (each for product in PRODUCTS for each in self._campaigns(profile, product))
        traffic = (campaign_traffic(each, day, TRAFFIC_FINAL_AT_AGE) for each in campaigns)
        return sum(each.spent for each in traffic if each)

    def _campaigns(self, profile: Profile, product: str) -> list[Campaign]:
        if profile.type == "agency" or (profile.marketplace, product) in self.ineligible:
            return []
        store = self._store(profile)
        return [make_campaign(store, profile.profile_id, product, index) for index in range(self.campaigns)]

    def _store(self, profile: Profile) -> Store:
        """A further profile has a trade of its own, so that no order is credited twice."""
        is_first = self._first_profiles.get((profile.account, profile.marketplace)) is profile
        return self._trade.store(profile.account if is_first else profile.profile_id, profile.marketplace)

    def totals(
        self, start: date, end: date, report: str = "campaigns", at: datetime | None = None
    ) -> dict[tuple[str, str, date], Totals]:
        """The true figures at the time `at`, by marketplace, product and day, in the console's attribution window."""
        if report not in GRAINS:
            raise ValueError(f"No report {report!r}. Use one of {list(GRAINS)}.")
        at = at or self._world.now()
        totals: dict[tuple[str, str, date], Totals] = {}
        for profile in self.profiles:
            for product in PRODUCTS:
                window = console_window(profile, product)
                for row in self.activity(profile, product, report, start, end, at):
                    key = (profile.marketplace, product, row.day)
                    credited = row.purchases(window), row.sales(window), row.units(window)
                    figures = Totals(row.impressions, row.clicks, row.cost, *credited)
                    totals[key] = Totals(*map(add, totals[key], figures)) if key in totals else figures
        return totals

"""Each account's advertising profiles: discovering them, and remembering the ones that vanish."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from sellerflow.amazon.marketplaces import MARKETPLACES, country_code
from sellerflow.days import DAY
from sellerflow.errors import Refused
from sellerflow.settings import Settings
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.statements import statements

if TYPE_CHECKING:
    from sellerflow.amazon.ads import ListedProfile

_SQL = statements(__file__)


@dataclass(frozen=True)
class Advertiser:
    """The v1 advertiser account that holds a profile."""

    id: str
    scope: str
    """Stands for the profiles that the login sees in it. Logins with the same scope get the same report."""
    entity_id: str | None
    """Tells the profile's rows from another's in the same country. None where there is no other."""


@dataclass(frozen=True)
class Profile:
    profile_id: str
    account: str
    marketplace: str
    currency: str
    zone: ZoneInfo
    advertiser_type: str
    vanished_at: datetime | None = None
    advertiser: Advertiser | None = None

    def yesterday(self, now: datetime) -> date:
        return now.astimezone(self.zone).date() - DAY


@dataclass(frozen=True)
class Discovery:
    succeeded_at: datetime | None = None
    error: str = ""


def choose_profiles(listed: Sequence["ListedProfile"], name: str, settings: Settings) -> list[Profile]:
    """The profiles that belong to an account, out of all that its login can see."""
    account = settings.accounts[name]
    sellers = {item.account_info.id for item in listed if item.account_info.type == "seller"}
    # A login that manages several sellers lists them all. Amazon does not promise that a profile carries
    # the merchant token, so where none does, only the sellers of our other accounts are left out.
    foreign = sellers if account.seller_id in sellers else {a.seller_id for a in settings.accounts.values()}
    extra = account.ads.extra_profiles if account.ads else []
    return [
        _profile(item, name)
        for item in listed
        if country_code(item.country_code) in account.marketplaces
        and item.account_info.type in ("seller", "vendor")
        and item.account_info.sub_type != "AMAZON_ATTRIBUTION"
        and (item.account_info.id not in foreign - {account.seller_id} or str(item.profile_id) in extra)
    ]


def _profile(item: "ListedProfile", account: str) -> Profile:
    marketplace = country_code(item.country_code)
    try:
        zone = ZoneInfo(item.timezone)
    except (KeyError, ValueError, OSError):
        raise Refused(f"profile {item.profile_id} has the unknown time zone {item.timezone!r}") from None
    currency = item.currency_code or MARKETPLACES[marketplace].currency
    return Profile(str(item.profile_id), account, marketplace, currency, zone, item.account_info.type)


async def store_profiles(
    warehouse: Warehouse, settings: Settings, account: str, profiles: Sequence[Profile], now: datetime
) -> None:
    """Record one successful discovery. A profile that two accounts can see stays with the first."""
    async with warehouse.transaction() as session:
        await session.lock("sellerflow ad profiles")
        for profile in profiles:
            rivals = [
                name
                for name, other in settings.accounts.items()
                if name != account and other.ads and profile.marketplace in other.marketplaces
            ]
            await session.execute(
                _SQL["store"],
                profile_id=profile.profile_id,
                account=account,
                marketplace=profile.marketplace,
                currency=profile.currency,
                timezone=profile.zone.key,
                advertiser_type=profile.advertiser_type,
                rivals=rivals,
            )
            if advertiser := profile.advertiser:
                await session.execute(
                    _SQL["store_advertiser"],
                    profile_id=profile.profile_id,
                    account=account,
                    **asdict(advertiser),
                )
        present = [profile.profile_id for profile in profiles]
        await session.execute(_SQL["mark_vanished"], account=account, present=present, now=now)
        await session.execute(_SQL["record_discovery"], account=account, succeeded_at=now, error=None)


async def record_failed_discovery(warehouse: Warehouse, account: str, error: str) -> None:
    await warehouse.execute(_SQL["record_discovery"], account=account, succeeded_at=None, error=error)


async def read_profiles(warehouse: Warehouse, settings: Settings) -> list[Profile]:
    """The stored profiles that the settings still ask for, vanished ones included."""
    return [
        Profile(
            row.profile_id,
            row.account,
            row.marketplace,
            row.currency,
            ZoneInfo(row.timezone),
            row.advertiser_type,
            row.vanished_at,
            row.advertiser_id and Advertiser(row.advertiser_id, row.advertiser_scope, row.entity_id),
        )
        for row in await warehouse.fetch(_SQL["profiles"])
        if (account := settings.accounts.get(row.account))
        and account.ads
        and row.marketplace in account.marketplaces
    ]


async def read_discoveries(warehouse: Warehouse) -> dict[str, Discovery]:
    rows = await warehouse.fetch(_SQL["discoveries"])
    return {row.account: Discovery(row.succeeded_at, row.error or "") for row in rows}

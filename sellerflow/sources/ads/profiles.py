"""Each account's advertising profiles: storing them, and remembering those that Amazon stops listing."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from zoneinfo import ZoneInfo

import msgspec

from sellerflow.core.days import DAY
from sellerflow.settings import Settings
from sellerflow.settings.accounts import Account
from sellerflow.sources.ads.reports import REPORTS
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class Advertiser:
    """The v1 advertiser account that holds a profile."""

    id: str
    scope: str
    """A digest of the profiles that the login sees in it. Logins with the same scope get the same report."""
    entity_id: str | None
    """Identifies the profile's rows if the account has several profiles in its country. Otherwise None."""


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
    pulled_unlisted: bool = False
    """An earlier release, which pulled every vendor profile, found it. It is pulled without being in the settings."""

    def yesterday(self, now: datetime) -> date:
        return now.astimezone(self.zone).date() - DAY


@dataclass(frozen=True)
class Discovery:
    succeeded_at: datetime | None = None
    error: str = ""


def is_unrequested_vendor(profile: Profile, settings: Settings) -> bool:
    """Whether this is a vendor or author profile that the settings do not ask for. It may be another business's."""
    return profile.advertiser_type == "vendor" and not (
        profile.pulled_unlisted or _is_extra(settings.accounts[profile.account], profile)
    )


def _is_extra(account: Account, profile: Profile) -> bool:
    return bool(account.ads and profile.profile_id in account.ads.extra_profiles)


def explain_unrequested_vendors(profiles: Sequence[Profile]) -> tuple[str, str]:
    """The reason and the fix to show for one account's vendor profiles that are not pulled."""
    ids = ", ".join(f'"{profile.profile_id}"' for profile in profiles)
    key = f"accounts.{profiles[0].account}.ads"
    return (
        f"the login sees a vendor's or author's advertising, which is not pulled: profile {ids}",
        f"To pull that advertising, add {ids} to {key}.extra_profiles; it stays out of TACoS. "
        f"To hear no more of it, add {ids} to {key}.skip.",
    )


async def store_profiles(
    warehouse: Warehouse, settings: Settings, account: str, profiles: Sequence[Profile], now: datetime
) -> None:
    """Record one successful discovery. A profile that two accounts can see stays with the first that pulls it,
    unless only the other lists it in `extra_profiles`.
    """
    async with warehouse.transaction() as session:
        await session.lock("sellerflow ad profiles")
        for profile in profiles:
            values = vars(profile) | {"timezone": profile.zone.key}
            await session.execute(_SQL["store"], **values, keepers=_keepers(profile, settings))
            if profile.advertiser:
                await session.execute(_SQL["store_advertiser"], **values, **vars(profile.advertiser))
        present = [profile.profile_id for profile in profiles]
        await session.execute(_SQL["mark_vanished"], account=account, present=present, now=now)
        await _store_skipped(session, settings, account)
        await session.execute(_SQL["record_discovery"], account=account, succeeded_at=now, error=None)


def _keepers(profile: Profile, settings: Settings) -> list[str]:
    """The other accounts that keep the profile if it is already stored as theirs."""
    claimed = _is_extra(settings.accounts[profile.account], profile)
    names = [
        name
        for name, other in settings.accounts.items()
        if other.ads
        and profile.marketplace in other.marketplaces
        and (_is_extra(other, profile) or not claimed)
    ]
    return [name for name in (*names, *settings.origin.unusable) if name != profile.account]


async def _store_skipped(session: Session, settings: Settings, account: str) -> None:
    """Store the skipped products. The views cannot read the settings, and must tell skipped from missing."""
    ads = settings.accounts[account].ads
    for profile in await read_all_profiles(session, settings):
        if ads and profile.account == account:
            skipped = [
                product
                for product in REPORTS["campaigns"].v3
                if is_unrequested_vendor(profile, settings)
                or ads.skips(product, profile.marketplace, profile.profile_id)
            ]
            await session.execute(_SQL["store_skipped"], profile_id=profile.profile_id, products=skipped)


async def record_failed_discovery(warehouse: Warehouse, account: str, error: str) -> None:
    await warehouse.execute(_SQL["record_discovery"], account=account, succeeded_at=None, error=error)


async def read_profiles(warehouse: Warehouse, settings: Settings) -> list[Profile]:
    """The stored profiles that the settings still ask for, vanished ones included."""
    return [
        each
        for each in await read_all_profiles(warehouse, settings)
        if not is_unrequested_vendor(each, settings)
    ]


def undecided_vendors(profiles: Sequence[Profile], settings: Settings) -> list[Profile]:
    """The vendor profiles that Amazon lists, and that are in neither `extra_profiles` nor `skip`."""
    return [
        profile
        for profile in profiles
        if is_unrequested_vendor(profile, settings)
        and not profile.vanished_at
        and (ads := settings.accounts[profile.account].ads)
        and {profile.marketplace, profile.profile_id}.isdisjoint(ads.skip)
    ]


async def read_all_profiles(db: Session | Warehouse, settings: Settings) -> list[Profile]:
    profiles = []
    for row in await db.fetch(_SQL["profiles"]):
        account = settings.accounts.get(row.account)
        if account and account.ads and row.marketplace in account.marketplaces:
            advertiser = row.advertiser_id and Advertiser(
                row.advertiser_id, row.advertiser_scope, row.entity_id
            )
            fields = row._asdict() | {"zone": ZoneInfo(row.timezone), "advertiser": advertiser}
            profiles.append(msgspec.convert(fields, Profile))
    return profiles


async def read_discoveries(warehouse: Warehouse) -> dict[str, Discovery]:
    rows = await warehouse.fetch(_SQL["discoveries"])
    return {row.account: Discovery(row.succeeded_at, row.error or "") for row in rows}

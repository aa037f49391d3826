"""Ask Amazon for an account's profiles, and for the v1 advertiser accounts that hold them."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

from sellerflow.amazon.ads import ListedProfile
from sellerflow.amazon.reporting_v1 import AdvertiserAccount, ReportingV1
from sellerflow.core.backoff import Backoff
from sellerflow.core.marketplaces import MARKETPLACES, country_code
from sellerflow.errors import Refused, SellerflowError
from sellerflow.ingest.pulls import PullResult, log
from sellerflow.settings import Settings
from sellerflow.sources.ads.profiles import Advertiser, Profile, record_failed_discovery, store_profiles
from sellerflow.sources.ads.reporting.context import AdsContext


class DiscoverProfiles:
    def __init__(self, context: AdsContext, account: str, *, advertisers: bool) -> None:
        """With `advertisers`, also learn which v1 advertiser account holds each profile."""
        self._advertisers = advertisers
        self.name = f"{account} profiles"
        self.policy = context.policy
        self.result = PullResult()
        self._context = context
        self._account = account
        self._backoff = Backoff(context.runtime.clock, context.settings.poll_interval)

    async def run(self) -> PullResult:
        runtime, account, ads = self._context.runtime, self._account, self._context.settings
        # All pulls wait for this one, so it waits only briefly after a 429. If it fails, they use the stored profiles.
        deadline = runtime.clock.now() + min(ads.poll_interval * 3, ads.max_wait)
        try:
            listed = await self._backoff.call(self._context.clients[account].profiles, deadline)
            profiles = choose_profiles(listed, account, runtime.settings)
            if self._advertisers:
                v1 = ReportingV1(self._context.clients[account])
                advertisers = assign_advertisers(await self._backoff.call(v1.advertiser_accounts, deadline))
                profiles = [
                    replace(profile, advertiser=advertisers.get(profile.profile_id)) for profile in profiles
                ]
        except SellerflowError as error:
            message = runtime.settings.origin.add_block_hints(str(error))
            await record_failed_discovery(runtime.warehouse, account, message)
            raise
        await store_profiles(runtime.warehouse, runtime.settings, account, profiles, runtime.clock.now())
        log.info("%s: Amazon lists %d, with %d for this account", self.name, len(listed), len(profiles))
        return PullResult()


def choose_profiles(listed: Sequence[ListedProfile], name: str, settings: Settings) -> list[Profile]:
    """The profiles that may belong to an account, out of all that its login can see. Vendors' are included."""
    account = settings.accounts[name]
    sellers = {item.account_info.id for item in listed if item.account_info.type == "seller"}
    # A login that manages several sellers lists the profiles of all of them. Amazon does not promise that a profile
    # carries the merchant token. If none carries ours, we drop only those of the other accounts in the settings.
    other_sellers = (
        sellers if account.seller_id in sellers else {a.seller_id for a in settings.accounts.values()}
    )
    extra = account.ads.extra_profiles if account.ads else []
    return [
        _parse_profile(item, name)
        for item in listed
        if country_code(item.country_code) in account.marketplaces
        and item.account_info.type in ("seller", "vendor")
        and item.account_info.sub_type != "AMAZON_ATTRIBUTION"
        and (item.account_info.id not in other_sellers - {account.seller_id} or str(item.profile_id) in extra)
    ]


def _parse_profile(item: ListedProfile, account: str) -> Profile:
    marketplace = country_code(item.country_code)
    try:
        zone = ZoneInfo(item.timezone)
    except (KeyError, ValueError, OSError):
        raise Refused(f"profile {item.profile_id} has the unknown time zone {item.timezone!r}") from None
    currency = item.currency_code or MARKETPLACES[marketplace].currency
    kind = "vendor" if item.account_info.sub_type == "KDP_AUTHOR" else item.account_info.type
    return Profile(str(item.profile_id), account, marketplace, currency, zone, kind)


def assign_advertisers(accounts: Sequence[AdvertiserAccount]) -> dict[str, Advertiser]:
    """By profile id. A profile in several advertiser accounts gets the largest, so that fewer reports are needed."""
    assigned: dict[str, Advertiser] = {}
    for account in sorted(accounts, key=lambda a: (-len(a.alternate_ids or ()), a.advertiser_account_id)):
        members = {str(item.profile_id): item for item in account.alternate_ids or () if item.profile_id}
        countries = Counter(item.country_code for item in members.values())
        scope = hashlib.sha256(" ".join(sorted(members)).encode()).hexdigest()[:16]
        for profile_id, item in members.items():
            entity = (item.entity_id or "") if countries[item.country_code] > 1 else None
            assigned.setdefault(profile_id, Advertiser(account.advertiser_account_id, scope, entity))
    return assigned

"""The pull that lists an account's profiles."""

from dataclasses import replace

from sellerflow.amazon.reporting_v1 import ReportingV1
from sellerflow.core.backoff import Backoff
from sellerflow.errors import SellerflowError
from sellerflow.ingest.pulls import PullResult, log
from sellerflow.sources.ads.advertisers import assign_advertisers
from sellerflow.sources.ads.profiles import choose_profiles, record_failed_discovery, store_profiles
from sellerflow.sources.ads.reporting.context import AdsContext

__all__ = ["DiscoverProfiles", "assign_advertisers", "choose_profiles"]


class DiscoverProfiles:
    def __init__(self, context: AdsContext, account: str, *, advertisers: bool) -> None:
        """With `advertisers`, also learn which v1 advertiser account holds each profile."""
        self._advertisers = advertisers
        self.name = f"{account} profiles"
        self.policy = context.policy
        self.pulled = PullResult()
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

"""What the ad pulls of one run share."""

import asyncio

from sellerflow.amazon.ads import AdsClient
from sellerflow.ingest.pulls import RetryPolicy
from sellerflow.ingest.reports.runner import Limits
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.reporting.parse import MAX_DOWNLOAD_BYTES


class AdsContext:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = ads = runtime.settings.ads
        self.policy = RetryPolicy(ads.retries, ads.retry_delay, ads.max_wait + ads.load_timeout)
        self.clients = {
            name: AdsClient(
                name, account.ads, account.region, runtime.http, runtime.clock, ads.concurrent_requests
            )
            for name, account in runtime.settings.accounts.items()
            if account.ads
        }
        # Few enough to bound memory and open files, and to leave connections for the pulls that are polling.
        self._download_slots = asyncio.Semaphore(8)
        self.load_slots = asyncio.Semaphore(3)

    def limits(self, api: str) -> Limits:
        ads = self.settings
        # Amazon asks v1's callers to poll once a minute, which is twice the default interval.
        interval = ads.poll_interval * (2 if api == "v1" else 1)
        return Limits(interval, ads.stuck_after, ads.load_timeout, MAX_DOWNLOAD_BYTES, self._download_slots)

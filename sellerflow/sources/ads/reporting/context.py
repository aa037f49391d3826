"""What the ad pulls of one run share, and what they need from a reporting API."""

import asyncio
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import IO, Protocol

from sellerflow.amazon.ads import AdsClient, ReportState
from sellerflow.core.days import Window
from sellerflow.ingest.pulls import RetryPolicy
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request
from sellerflow.sources.ads.reporting.staging import Rows


class Reporting(Protocol):
    """One of Amazon's reporting APIs."""

    def join(self, spec: ReportSpec) -> None:
        """Hold a place for an order, where requests take turns."""

    def leave(self, spec: ReportSpec) -> None: ...

    async def submit(self, spec: ReportSpec, window: Window, deadline: datetime) -> Request | None:
        """Request `window` and store the request. None if Amazon keeps none of its days."""

    async def wait_for_slot(self, spec: ReportSpec, request: Request, deadline: datetime) -> Request | None:
        """Return the request once it is at Amazon. None if it was closed first."""

    async def state(self, spec: ReportSpec, request: Request) -> ReportState | None:
        """None if Amazon does not know the report."""

    async def delete(self, spec: ReportSpec, request: Request) -> None: ...

    def rows(self, spec: ReportSpec, files: Sequence[IO[bytes]]) -> Rows: ...


class AdsContext:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.settings = ads = runtime.settings.ads
        self.policy = RetryPolicy(ads.retries, ads.retry_delay, ads.max_wait + ads.load_timeout)
        self.clients = {
            name: AdsClient(
                runtime.http,
                runtime.clock,
                account.ads,
                account=name,
                region=account.region,
                concurrency=ads.concurrent_requests,
            )
            for name, account in runtime.settings.accounts.items()
            if account.ads
        }
        # Few enough to bound memory and open files, and to leave connections for the pulls that are polling.
        self.download_slots = asyncio.Semaphore(8)
        self.load_slots = asyncio.Semaphore(3)

    def poll_interval(self, api: str) -> timedelta:
        # Amazon asks v1's callers to poll once a minute, which is twice the default.
        return self.settings.poll_interval * (2 if api == "v1" else 1)

"""Exchange rates as the rest of the product sees them.

The loader and the download are imported only when they are needed, because they load httpx.
"""

from functools import partial
from typing import Any

from sellerflow.core.days import Window
from sellerflow.health.verdict import State
from sellerflow.ingest.probes import Finding, Findings, Probe, Result, ok, skipped
from sellerflow.ingest.pulls import Plan
from sellerflow.ingest.snapshot.connector import snapshot_connector
from sellerflow.ingest.snapshot.pull import SnapshotPlanner
from sellerflow.ingest.snapshot.source import SnapshotLoader, SnapshotPolicy, SnapshotSource, Stream
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.sources.exchange_rates.stored import (
    ENDPOINT_FIX,
    NAME,
    judge_publication,
    judge_rates,
    rate_sections,
)
from sellerflow.warehouse.coverage import SourceKey


class _Planner(SnapshotPlanner):
    async def reread(self, window: Window) -> Plan:
        """The money that other sources read for these days needs rates, so missing ones are pulled too."""
        overdue = await self.backfill()
        return overdue if overdue.pulls else await super().reread(window)


def _is_on(settings: Settings) -> bool:
    return settings.reporting_currency is not None


def _policy(settings: Settings) -> SnapshotPolicy:
    pulls = settings.exchange_rates
    return SnapshotPolicy(
        stale_after=settings.freshness.exchange_rates.stale_after,
        timeout=pulls.timeout,
        retries=pulls.retries,
        retry_delay=pulls.retry_delay,
    )


def _loader(runtime: Runtime, _: Stream) -> SnapshotLoader[Any]:
    from sellerflow.sources.exchange_rates.load import RatesLoader

    return RatesLoader(runtime)


async def _doctor(probe: Probe) -> Findings:
    from sellerflow.sources.exchange_rates.ecb import fetch_rates

    runtime = probe.runtime

    async def check() -> Finding:
        if not _is_on(runtime.settings):
            return skipped("reporting_currency is not set")
        published = await fetch_rates(runtime)
        newest = max(published)
        for problem in judge_publication(runtime.settings, newest, published[newest], runtime.clock.now()):
            result = Result.FAILED if problem.state is State.STALE else Result.WARNING
            return Finding(result, problem.reason, problem.fix)
        return ok(f"the ECB's rates can be read, up to {newest}")

    return {"exchange rates": await probe.run_check(check(), f"{ENDPOINT_FIX}.")}


SOURCE = SnapshotSource(
    name=NAME,
    origin="ecb",
    keys=lambda settings: [SourceKey("", "", "ECB")] if _is_on(settings) else [],
    policy=_policy,
    loader=_loader,
    extra_verdicts=judge_rates,
)
CONNECTOR = snapshot_connector(
    SOURCE,
    title="Exchange rates",
    noun="exchange rate",
    credentials=None,
    is_on_for_all=_is_on,
    planner=partial(_Planner, SOURCE),
    doctor=_doctor,
    sections=rate_sections,
)

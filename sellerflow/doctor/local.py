"""Check the user's own systems: the database, Redis, feed sources and alert channels."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import get_args

from pydantic import SecretStr
from redis import RedisError
from redis.asyncio import Redis

from sellerflow.alerts.channels import NO_CHANNEL, ChannelRecord, configured_channels, read_channels
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.core.text import counted, quote
from sellerflow.core.threads import run_in_daemon_thread
from sellerflow.doctor.database import check_role
from sellerflow.errors import SettingsError, Unreachable
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.record.sources import read_source
from sellerflow.health.verdict import State
from sellerflow.ingest.probes import Finding, Findings, Result, ok, run_check, skipped
from sellerflow.jobs.judges.notices import judge_expiry, judge_taken_names
from sellerflow.runtime import QueryRows, Runtime, database_url, open_runtime
from sellerflow.settings import Settings
from sellerflow.settings.sources import FeedSource
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import UpgradePending


async def check_database_and_alerts(
    settings: Settings, seconds: float, check_url: Callable[[SecretStr], object]
) -> Findings:
    """The two go together because the database records whether each channel delivers."""
    records = [ChannelRecord(channel) for channel in configured_channels(settings)]
    findings: Findings = {}

    async def database() -> Finding:
        url = await run_in_daemon_thread(lambda: database_url(settings))
        async with aclosing(Warehouse(url)) as warehouse, warehouse.dedicated() as session:
            role = await check_role(session)
        if role.result is Result.FAILED:
            return role
        with_url = settings.model_copy(update={"database_url": SecretStr(url)})
        try:
            # Do not migrate: that would stop any worker that still runs an older release.
            async with open_runtime(with_url, may_upgrade=False) as runtime:
                records[:] = await read_channels(runtime)
                for taken in await judge_taken_names(runtime, runtime.clock.now()):
                    findings[taken.name] = Finding(Result.WARNING, taken.reason, taken.fix)
        except UpgradePending as pending:
            findings["database upgrade"] = Finding(Result.WARNING, pending.problem, f"{pending.fix}.")
        if role.result is Result.OK and not settings.database_url:
            return ok(f"{role.detail}, private, in {settings.home}")
        return role

    checked = await run_check(database(), seconds, "docs/operate/database.md says what the database needs.")
    findings = {"database": checked} | findings
    for record in records:
        findings[f"alerts {record.channel.label}"] = _check_channel(record, check_url)
    if not records:
        findings["alerts"] = Finding(Result.WARNING, NO_CHANNEL.reason, NO_CHANNEL.fix)
    findings["alerts heartbeat"] = (
        ok("set; not pinged, which would hide an outage")
        if settings.alerts.heartbeat_url
        else skipped("not configured, so nothing notices if this machine stops")
    )
    return findings


def _check_channel(record: ChannelRecord, check_url: Callable[[SecretStr], object]) -> Finding:
    try:
        check_url(record.channel.url)
    except SettingsError as error:
        return Finding(Result.FAILED, str(error), f"Correct entry {record.channel.position} of alerts.urls.")
    verdict = record.verdict
    if verdict.state is State.HEALTHY:
        return ok(f"last delivered on {verdict.last_good:%Y-%m-%d}")
    if verdict.state is State.STALE:
        return Finding(Result.FAILED, f"{verdict.reason}: {verdict.last_error}", verdict.fix)
    return Finding(Result.WARNING, "the URL is well formed, and no delivery is on record", verdict.fix)


async def check_redis(settings: Settings, seconds: float) -> Findings:
    async def ping(url: str) -> Finding:
        try:
            async with Redis.from_url(url) as client:
                await client.ping()
        except (RedisError, OSError) as error:
            raise Unreachable(f"Redis does not answer ({quote(str(error))})") from None
        return ok("it answers")

    if not settings.redis_url:
        return {"Redis": skipped("not configured, so each process counts its own calls")}
    fix = "Start Redis, or correct or remove redis_url. Meanwhile each process counts its own calls."
    return {"Redis": await run_check(ping(settings.redis_url.get_secret_value()), seconds, fix)}


async def check_expiry(runtime: Runtime) -> Findings:
    return {
        f"{verdict.account} {verdict.subject}": Finding(Result.WARNING, verdict.reason, verdict.fix)
        for verdict in await judge_expiry(runtime, runtime.clock.now())
    }


async def check_sources(runtime: Runtime, name: str, seconds: float, query_rows: QueryRows) -> Findings:
    """Read each feed source to its end, as a run would, and record nothing."""
    account = runtime.settings.accounts[name]

    async def check(kind: Kind, source: FeedSource) -> Finding:
        key = f"accounts.{name}.sources.{kind}"

        def count() -> Finding:
            snapshot = read_source(
                runtime, name, kind, source, () if source.file else query_rows(source, key)
            )
            # Only the database knows which marketplaces the account once had, and it may be what is broken.
            snapshot.former_marketplaces = frozenset(
                code for code, store in MARKETPLACES.items() if store.region == account.region
            )
            rows = sum(1 for _ in snapshot.changes)
            if snapshot.notes:
                unknown = (
                    " A run refuses a marketplace that the account never had." if snapshot.skipped else ""
                )
                return Finding(
                    Result.WARNING, " ".join(snapshot.notes), f"Check what [{key}] reads.{unknown}"
                )
            if not rows:
                return Finding(Result.WARNING, "it has no rows", f"Check what [{key}] reads.")
            return ok(f"{counted(rows, 'row')} can be read")

        fix = f"Correct the source, or [{key}]. docs/reference/feed-files.md lists the columns."
        return await run_check(run_in_daemon_thread(count), seconds, fix)

    checks = {
        f"{name} {kind} source": check(kind, source)
        for kind in get_args(Kind)
        if (source := account.sources.of(kind))
    }
    if account.sp_api and not checks:
        return {f"{name} feed sources": skipped("not configured, so values come only from `feeds enqueue`")}
    return dict(zip(checks, await asyncio.gather(*checks.values()), strict=True))

"""Notice credentials or a feed source that are gone from an account's settings, and blocks that cannot be used.

The other judges look only at what a run's settings contain, so they would stay silent.
"""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, get_args

from sellerflow.alerts.live import UNUSABLE, WORKERS, WORKERS_GONE_AFTER
from sellerflow.alerts.store import read_problems
from sellerflow.errors import WarehouseError, WarehouseUnavailable
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.connector import catch_fault
from sellerflow.runtime import Runtime, database_url
from sellerflow.settings import Settings
from sellerflow.settings.accounts import OptionalTable
from sellerflow.settings.origin import Unusable
from sellerflow.sources import load_connectors
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

_DEPLOY_TIMEOUT_SECONDS = 3
_EFFECTS = {
    "ads": ("Ads credentials are",),
    "sp_api": ("SP-API credentials are", "no feed is sent"),
    "sources.inventory": ("stock source is", "no sell-out is read"),
    "sources.price": ("price source is", "no new price is read"),
    "sources.listing": ("listing source is", "no change to a listing is read"),
}
"""For an optional table of an account: what is gone without it, and what that means for feeds."""
_REPORTED_BY_WORKERS = Unusable(
    "the workers cannot use all of its block",
    "Correct it under Blocks in the Prefect UI. `sellerflow deploy` names the key",
)
_FEED_TABLES = ("sp_api", "sources.inventory", "sources.price", "sources.listing")


async def judge_lost_tables(runtime: Runtime, now: datetime) -> list[Verdict]:
    """`status` cannot read the workers' blocks, so it uses what their latest run recorded about them."""
    return [
        verdict for name in runtime.settings.accounts for verdict in await _judge_account(runtime, name, now)
    ]


async def describe_lost_tables(runtime: Runtime, tables: Collection[str], only: str = "") -> list[str]:
    """A message for each of `tables` that is gone or unusable. `only` limits this to one account."""
    accounts = runtime.settings.accounts
    return runtime.settings.origin.failures(tables, only) + [
        f"account {verdict.account}: {verdict.reason}. {verdict.fix}"
        for verdict in await judge_lost_tables(runtime, runtime.clock.now())
        if verdict.subject in tables
        and verdict.subject in accounts[verdict.account].absent_tables
        and only in ("", verdict.account)
    ]


async def record_deploy(settings: Settings) -> None:
    """Record which tables the deployed blocks have, so that `status` stops reporting one that was put back.

    If the database is unreachable, the workers' next run records it. This migrates nothing, because the workers may
    not have been upgraded yet.
    """
    url = await asyncio.to_thread(database_url, settings)
    with suppress(TimeoutError, WarehouseUnavailable, WarehouseError):
        async with asyncio.timeout(_DEPLOY_TIMEOUT_SECONDS), aclosing(Warehouse(url)) as warehouse:
            for name, account in settings.accounts.items():
                await warehouse.execute(
                    _SQL["deployed"],
                    account=name,
                    reader=WORKERS,
                    absent_tables=account.absent_tables,
                    removed_tables=account.without,
                )


async def read_workers_settings(runtime: Runtime, account: str, since: datetime) -> Any:
    """Which of an account's tables the workers' latest run lacked. None if no worker has run since then."""
    return await runtime.warehouse.fetch_one(_SQL["workers"], account=account, reader=WORKERS, since=since)


async def _judge_account(runtime: Runtime, name: str, now: datetime) -> list[Verdict]:
    account = runtime.settings.accounts[name]
    gone_from: dict[str, str] = dict.fromkeys(account.absent_tables, "the settings")
    removed: set[str] = set(account.without)
    if unusable := runtime.settings.origin.unusable.get(name):
        gone_from = {table: place for table, place in gone_from.items() if table not in unusable.tables}
    if workers := await read_workers_settings(runtime, name, now - WORKERS_GONE_AFTER):
        gone_from |= dict.fromkeys(workers.absent_tables, "its block in the Prefect UI")
        removed.update(workers.removed_tables)
    # Without SP-API credentials no feed is sent, so no feed source is missed.
    by_feeds = (
        [] if "sp_api" in removed else await runtime.warehouse.fetch(_SQL["used_by_feeds"], account=name)
    )
    used = {row.name for row in by_feeds}
    pulled = {row.kind for row in await runtime.warehouse.fetch(_SQL["pulled"], account=name)}
    for each in (each for each in load_connectors() if each.credentials in gone_from):
        with catch_fault():
            if not (each.name in pulled or await each.has_data(runtime, name)):
                continue
        # Also after a fault, because a false alarm is better than a missed one.
        used.add(each.credentials)
    return [
        Verdict(
            kind="settings",
            account=name,
            subject=table,
            state=State.STALE,
            reason=_describe_loss(table, gone_from[table]),
            fix=f"Put [accounts.{name}.{table}] back; `sellerflow deploy` does so for a block, from the "
            f'settings file. If it is meant, add "{table}" to accounts.{name}.without.',
        )
        for table in get_args(OptionalTable)
        if table in used - removed and table in gone_from
    ]


def _describe_loss(table: str, place: str) -> str:
    subject, *effects = _EFFECTS.get(table, (f"table {table} is",))
    effects += [f"no {each.noun} is pulled" for each in load_connectors() if each.credentials == table]
    return f"its {subject} gone from {place}, so {' and '.join(effects)}"


async def add_unusable_blocks(
    runtime: Runtime, now: datetime, verdicts: Sequence[Verdict]
) -> tuple[Verdict, ...]:
    """Add a verdict for each unusable block, and keep open the earlier problems of whatever was left out."""
    left_out = runtime.settings.origin.unusable
    blocks = dict(left_out)
    for name in runtime.settings.accounts:
        # `status` reads the settings file, so it learns of a bad block from the workers' latest run.
        workers = await read_workers_settings(runtime, name, now - WORKERS_GONE_AFTER)
        if workers and UNUSABLE in workers.absent_tables:
            blocks.setdefault(name, _REPORTED_BY_WORKERS)
    judged = [
        Verdict(
            kind="settings",
            account=name,
            subject=UNUSABLE,
            state=State.STALE,
            reason=unusable.cause,
            fix=f"{unusable.fix}.",
        )
        for name, unusable in blocks.items()
    ] + [_with_block_hints(runtime, verdict) for verdict in verdicts]
    problems = await read_problems(runtime.warehouse) if left_out else {}
    names = {verdict.name for verdict in judged}
    unjudged = [problem.verdict for name, problem in problems.items() if name not in names]
    needs = {each.name: [each.credentials] if each.credentials else [] for each in load_connectors()}
    return *judged, *(
        verdict
        for verdict in unjudged
        if (unusable := left_out.get(verdict.account))
        and unusable.affects(needs.get(verdict.kind, _FEED_TABLES))
    )


def _with_block_hints(runtime: Runtime, verdict: Verdict) -> Verdict:
    """Say in the fix which block to edit. The last error stays as it is: its run may have used other settings."""
    if verdict.state is State.HEALTHY:
        return verdict
    about = f"{verdict.account} {verdict.reason}"
    return replace(verdict, fix=runtime.settings.origin.add_block_hints(verdict.fix, about=about))

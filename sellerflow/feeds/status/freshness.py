"""Health verdicts on feeds: changes that wait too long, holds, rejections, stopped sources and old stock."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

from sellerflow.core.durations import format_duration, rough_duration
from sellerflow.core.text import counted
from sellerflow.feeds.status.overview import AccountStatus, LastLoad, MarketplaceStatus, feed_status
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings

_SEE_STATUS = "Run `sellerflow feeds status`."
_FRESH_STOCK = "Check that the stock export is being refreshed, and that its as_of moves."


async def judge_feeds(runtime: Runtime, now: datetime) -> list[Verdict]:
    """Having nothing to send is healthy. An account that is not live can lose no money, so it never alarms."""
    verdicts: list[Verdict] = []
    for status in await feed_status(runtime, limit=0):
        if status.mode == "off":
            continue
        verdicts += _judge_account(status)
        for entry in status.marketplaces:
            verdicts += _judge_changes(status, entry, runtime.settings, now)
        loads = (_judge_load(status.account, load, runtime.settings, now) for load in status.loads)
        verdicts += filter(None, loads)
    shadowed = {name for name, account in runtime.settings.accounts.items() if account.feed_mode == "shadow"}
    return [
        replace(verdict, state=State.NOTICE)
        if verdict.state is State.STALE and verdict.account in shadowed
        else verdict
        for verdict in verdicts
    ]


def _judge_account(status: AccountStatus) -> Iterator[Verdict]:
    verdict = partial(Verdict, kind="feeds", account=status.account)
    if status.paused_at:
        sellouts = sum(entry.sellouts for entry in status.marketplaces)
        yield verdict(
            subject="pause",
            state=State.STALE,
            since=status.paused_at,
            reason="sending is paused"
            + (f", with {counted(sellouts, 'sell-out')} waiting" if sellouts else ""),
            fix=f"End the pause with `sellerflow feeds resume --account {status.account}`.",
        )
    if restored := sum(entry.blocked_by.get("restored", 0) for entry in status.marketplaces):
        yield verdict(
            subject="restore",
            state=State.STALE,
            since=status.restored_at,
            reason=f"the database was restored, so {counted(restored, 'change')} from before that must be confirmed",
            fix="Record newer snapshots. Or else send the backup's values with "
            f"`sellerflow feeds release --account {status.account}`, or drop them with `sellerflow feeds discard`.",
        )
    if status.dropped:
        yield verdict(
            subject="marketplaces",
            state=State.NOTICE,
            dedup_key=status.dropped,
            reason=f"unsent changes were dropped, because a run's settings lacked their marketplace: {status.dropped}",
            fix="If it is a new marketplace, run `sellerflow deploy` and record them again.",
        )


def _judge_changes(
    status: AccountStatus, entry: MarketplaceStatus, settings: Settings, now: datetime
) -> Iterator[Verdict]:
    verdict = partial(
        Verdict,
        kind="feeds",
        account=status.account,
        marketplace=entry.marketplace,
        subject=entry.kind,
        last_good=entry.last_accepted,
    )
    stale = partial(
        verdict,
        state=State.STALE,
        since=entry.waiting_since,
        last_error=status.last_error or entry.last_error,
    )
    # The command covers only this alarm's rows. A wider one would release holds that the reader has not seen.
    only = f" --marketplace {entry.marketplace}" if entry.marketplace else ""
    release = f"`sellerflow feeds release --account {status.account} --kind {entry.kind}{only}`"
    limit = settings.freshness.feeds.stale_after
    if failed := entry.blocked_by.get("failed"):
        yield stale(reason=f"{failed:,} changes are out of attempts", fix=f"Try them again with {release}.")
    elif old := entry.blocked_by.get("old"):
        age = format_duration(settings.feeds.max_stock_age)
        yield stale(
            reason=f"{old:,} quantities are not sent, because they are older than {age}", fix=_FRESH_STOCK
        )
    elif (
        status.mode == "live"
        and not status.paused_at
        and entry.waiting_since
        and now - entry.waiting_since > limit
    ):
        where = "in Amazon's queue" if not entry.pending else "to be sent"
        reason = f"changes have waited {where} for more than {format_duration(limit)}"
        if entry.feed_ids:
            reason += f" (unfinished: feed {', feed '.join(entry.feed_ids)})"
        yield stale(reason=reason, fix=_SEE_STATUS)
    else:
        yield verdict(state=State.HEALTHY)
    # Each of these has its own subject, so that it is announced even while the marketplace is already stale.
    if entry.rejected_sellouts:
        yield verdict(
            subject="inventory sell-outs",
            state=State.STALE,
            since=entry.rejected_at,
            reason=f"Amazon rejected the zero of {counted(entry.rejected_sellouts, 'SKU')}, "
            "which may still be on sale",
            last_error=entry.rejected_example,
            fix="Zero them in Seller Central and run `sellerflow feeds audit`, or correct the cause and run "
            f"`sellerflow feeds release --account {status.account} --kind inventory --rejected`.",
        )
    if entry.rejected > entry.rejected_sellouts:
        yield verdict(
            subject=f"{entry.kind} rejections",
            state=State.NOTICE,
            dedup_key=str(entry.rejected_at and entry.rejected_at.timestamp()),
            reason=f"Amazon rejected {counted(entry.rejected, 'change')}",
            last_error=entry.rejected_example,
            fix=_SEE_STATUS,
        )
    if entry.refused:
        yield verdict(
            subject=f"{entry.kind} refused fields",
            state=State.NOTICE,
            dedup_key=str(entry.refused_at and entry.refused_at.timestamp()),
            reason=f"Amazon refused a field of {counted(entry.refused, 'SKU')}, and the rest goes without it",
            last_error=entry.refused_example,
            fix="Correct the field in the source.",
        )
    if held := entry.blocked_by.get("held"):
        yield verdict(
            subject=f"{entry.kind} hold",
            state=State.STALE,
            since=entry.held_since,
            reason=f"{held:,} held, such as {entry.held_example}",
            fix=f"Correct the source, pass them with {release}, or drop them with `sellerflow feeds discard`.",
        )


def _judge_load(account: str, load: LastLoad, settings: Settings, now: datetime) -> Verdict | None:
    verdict = partial(
        Verdict, kind="feeds", account=account, subject=f"{load.kind} source", last_good=load.loaded_at
    )
    since = load.loaded_at or load.watched_since
    error = load.error if load.configured else ""
    again = f"`sellerflow feeds send --account {account} --record {load.kind}`"
    fix = (
        f"Correct the source or accounts.{account}.sources.{load.kind}, and run {again}."
        if error
        else f"Run {again}."
    )
    if load.configured and since and now - since > settings.freshness.feeds.stale_after:
        reason = f"it has not loaded for {rough_duration(now - since)}"
        return verdict(state=State.STALE, since=since, reason=reason, fix=fix, last_error=error)
    if load.kind == "inventory" and load.loaded_at:
        if load.future_time:
            return verdict(
                state=State.STALE,
                reason="its file was dated in the future, so its age is unknown and it raises no quantity",
                fix="Set the clock of the machine that saves the file, and save it again.",
            )
        if load.newest_as_of is None and load.configured:
            return verdict(state=State.STALE, reason="its last snapshot was empty", fix=_FRESH_STOCK)
        if load.newest_as_of and load.loaded_at - load.newest_as_of > settings.feeds.max_stock_age:
            reason = (
                f"its newest stock is {rough_duration(now - load.newest_as_of)} old, and raises no quantity"
            )
            return verdict(state=State.STALE, since=load.newest_as_of, reason=reason, fix=_FRESH_STOCK)
    if error:
        return verdict(state=State.NOTICE, reason="its last load failed", fix=fix, last_error=error)
    if not load.loaded_at:
        return verdict(state=State.NOTICE, reason="it has not loaded yet", fix=fix)
    return verdict(state=State.HEALTHY) if load.configured or load.kind == "inventory" else None

"""The freshness check with its alerts: judge the sources, emit events, send the messages and ping the heartbeat."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from sellerflow.alerts import channels, store
from sellerflow.alerts.channels import ChannelRecord
from sellerflow.alerts.delivery import SEND_TIMEOUT, Send, failure_of, ping_heartbeat
from sellerflow.alerts.live import is_announcement
from sellerflow.alerts.messages import compose_message
from sellerflow.alerts.pending import PendingAlerts, alert_key, expired_warnings, pending_alerts
from sellerflow.alerts.store import Problem
from sellerflow.feeds.record.sources import watch_sources
from sellerflow.health.verdict import ALERTS, Health, State, Verdict
from sellerflow.jobs.check import check_health
from sellerflow.runtime import Runtime
from sellerflow.warehouse.coverage import record_lost_reported

_LOCK = "sellerflow alerts"
_FIRST_NIGHT_GRACE = timedelta(hours=26)
_CHANNEL_GRACE = timedelta(minutes=90)

Transition = Literal["stale", "recovered"]
Emit = Callable[[Transition, Verdict], None]


@dataclass
class Check:
    health: Health
    delivered: list[str] = field(default_factory=list)
    """A line for each message that a channel accepted."""
    failures: list[str] = field(default_factory=list)
    """A line for each channel that did not."""
    heartbeat_error: str = ""
    only_bad_blocks: bool = False
    """Whether every failure is a channel whose block cannot be used, beside another channel that works."""


async def check_and_alert(
    runtime: Runtime, send: Send, emit: Emit, *, scheduled: bool = False, timeout: timedelta = SEND_TIMEOUT
) -> Check:
    """Judge every source, and send each channel what it has not been sent.

    A `scheduled` check can run before the first night, so it waits a night before it alerts on a source that has
    never loaded.
    """
    # The lock covers the judging too. Otherwise a slow check could reopen a problem that a later one has closed.
    async with runtime.warehouse.dedicated() as session, session.connection.transaction():
        await session.lock(_LOCK)
        check = Check(await check_health(runtime, record=True))
        await watch_sources(runtime)
        health = await channels.with_channels(runtime, check.health)
        problems = await _track_problems(runtime, health, emit, scheduled)
        records = await channels.read_channels(runtime)
        for record in records:
            if (pending := await _queue_alerts(runtime, record, problems, health)).due:
                await _deliver(runtime, record, pending, send, timeout, check, health)
        await _mark_losses_reported(runtime, records, health)
    bad_blocks = sum(bool(record.channel.fault) for record in records)
    check.only_bad_blocks = len(check.failures) == bad_blocks < len(records)
    if not check.failures:
        check.heartbeat_error = await failure_of(ping_heartbeat(runtime), timeout)
    return check


async def announce_live(runtime: Runtime, send: Send, *, timeout: timedelta = SEND_TIMEOUT) -> Check:
    """Send the queued announcements that an account went live, without waiting for the next freshness check."""
    check = Check(Health(runtime.clock.now(), ()))

    async def unsent_announcements(record: ChannelRecord) -> list[Verdict]:
        stored = (await store.read_alerts(runtime.warehouse, record.channel)).values()
        return [alert.verdict for alert in stored if not alert.sent_at and is_announcement(alert.verdict)]

    async def announce(record: ChannelRecord) -> None:
        if verdicts := await unsent_announcements(record):
            pending = PendingAlerts(warnings=verdicts)
            await _deliver(runtime, record, pending, send, timeout, check, check.health)

    records = [
        record for record in await channels.read_channels(runtime) if await unsent_announcements(record)
    ]
    if not records:
        return check
    async with runtime.warehouse.dedicated() as session, session.connection.transaction():
        try:
            # The next feed run waits for this one to end, so a stalled check must not block it.
            await asyncio.wait_for(session.lock(_LOCK), timeout.total_seconds())
        except TimeoutError:
            check.failures.append("a freshness check is still at work on the alert channels")
        else:
            await asyncio.gather(*map(announce, records))
    return check


async def _track_problems(runtime: Runtime, health: Health, emit: Emit, scheduled: bool) -> list[Verdict]:
    """Emit an event for each problem that opens or ends, and return the open ones."""
    now = health.checked_at
    before = await store.read_problems(runtime.warehouse)
    problems = []
    for verdict in health.with_state(State.STALE):
        known = before.pop(verdict.name, Problem(verdict, now, None))
        opened_at = known.opened_at
        if not opened_at and now >= _opens_at(verdict, known.first_seen_at, scheduled):
            opened_at = now
            emit("stale", verdict)
        problems.append(Problem(verdict, known.first_seen_at, opened_at))
    for ended in before.values():
        if ended.opened_at:
            emit("recovered", ended.verdict)
    await store.replace_problems(runtime.warehouse, problems)
    return [problem.verdict for problem in problems if problem.opened_at]


def _opens_at(verdict: Verdict, first_seen_at: datetime, scheduled: bool) -> datetime:
    if verdict.kind == ALERTS and verdict.since:
        return verdict.since + _CHANNEL_GRACE
    if scheduled and verdict.never_loaded:
        return (verdict.since or first_seen_at) + _FIRST_NIGHT_GRACE
    return first_seen_at


async def _queue_alerts(
    runtime: Runtime, record: ChannelRecord, problems: Sequence[Verdict], health: Health
) -> PendingAlerts:
    warehouse, channel, now = runtime.warehouse, record.channel, health.checked_at
    # Leave out the channel's own failure: if this message arrives, the channel works again.
    problems = [verdict for verdict in problems if verdict.name != record.verdict.name]
    await channels.register_channel(warehouse, channel, now)
    await store.store_alerts(warehouse, channel, problems, sent_at=None)
    stored = await store.read_alerts(warehouse, channel)
    await store.delete_alerts(warehouse, channel, expired_warnings(stored, health))
    return pending_alerts(record, stored, problems, health)


async def _deliver(
    runtime: Runtime,
    record: ChannelRecord,
    pending: PendingAlerts,
    send: Send,
    timeout: timedelta,
    check: Check,
    health: Health,
) -> None:
    warehouse, channel, now = runtime.warehouse, record.channel, health.checked_at
    message = compose_message(pending, health)
    error = await failure_of(send(channel, message), timeout)
    async with warehouse.transaction() as session:
        await channels.record_delivery(session, channel, error, now)
        if error:
            check.failures.append(f"{channel} did not take the alert: {error}")
            return
        check.delivered.append(f'Sent "{message.title}" to {channel}.')
        # A problem that did not fit counts as sent, since `status` lists it. A warning goes with the next check.
        warned = [verdict for verdict in pending.warnings if verdict in message.included]
        await store.store_alerts(
            session, channel, [*pending.opened, *pending.still_open, *warned], sent_at=now
        )
        await store.delete_alerts(
            session, channel, [alert.verdict for alert in (*pending.recovered, *pending.gone)]
        )


async def _mark_losses_reported(runtime: Runtime, records: Sequence[ChannelRecord], health: Health) -> None:
    """Lost days count as reported once any channel was sent them. They stay queued for the other channels."""
    losses = [verdict for verdict in health.verdicts if verdict.loss]
    if losses and records:
        by_channel = [await store.read_alerts(runtime.warehouse, record.channel) for record in records]
        sent = {key for stored in by_channel for key, alert in stored.items() if alert.sent_at}
        losses = [verdict for verdict in losses if alert_key(verdict) in sent]
        for record in records:
            await store.store_alerts(runtime.warehouse, record.channel, losses, sent_at=None)
    for loss in filter(None, (verdict.loss for verdict in losses)):
        await record_lost_reported(runtime.warehouse, *loss)

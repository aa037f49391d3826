"""What a channel should hear at one check, given what it has heard before."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sellerflow.alerts.channels import ChannelRecord
from sellerflow.health.verdict import Health, State, Verdict

# Checks never start on the second, and a full period would put each message off to the check after.
_SLACK = timedelta(minutes=30)
DAILY = timedelta(days=1) - _SLACK
_WEEKLY = timedelta(days=7) - _SLACK

Key = tuple[str, str]


@dataclass(frozen=True)
class Entry:
    """One thing that a channel was told, or is owed."""

    verdict: Verdict
    told_at: datetime | None


@dataclass(frozen=True)
class PendingAlerts:
    opened: list[Verdict]
    standing: list[Verdict]
    recovered: list[Entry]
    gone: list[Entry]
    """Problems with no verdict any more: a hold that was released, or a source that left the settings."""
    warnings: list[Verdict]
    due: bool


def key_of(verdict: Verdict) -> Key:
    return verdict.name, verdict.dedup_key if verdict.state is State.NOTICE else ""


def pending_alerts(
    record: ChannelRecord, entries: dict[Key, Entry], problems: Sequence[Verdict], health: Health
) -> PendingAlerts:
    now = health.checked_at
    told = {key: entry.told_at for key, entry in entries.items() if entry.told_at}
    stale, judged = {v.name for v in problems}, {v.name for v in health.verdicts}
    opened = [v for v in problems if key_of(v) not in told]
    standing = [v for v in problems if key_of(v) in told]
    ended = [entry for (name, dedup_key), entry in entries.items() if not dedup_key and name not in stale]
    notices = {key: entry.verdict for key, entry in entries.items() if entry.verdict.state is State.NOTICE}
    notices |= {key_of(v): v for v in health.having(State.NOTICE) if v.dedup_key}
    warnings = [verdict for key, verdict in notices.items() if key not in told]
    reminder = any(now - told[key_of(v)] >= DAILY for v in standing)
    quiet = now - (record.last_delivered_at or record.first_seen_at or now) >= _WEEKLY
    failing = record.failing_since or record.channel.fault
    return PendingAlerts(
        opened,
        standing,
        [entry for entry in ended if entry.verdict.name in judged],
        [entry for entry in ended if entry.verdict.name not in judged],
        warnings,
        due=bool(opened or ended or warnings or reminder or quiet or failing),
    )


def expired_warnings(entries: dict[Key, Entry], health: Health) -> list[Verdict]:
    """Warnings that have passed. Each is remembered for a week, so that one that comes and goes is sent once."""
    current = {key_of(verdict) for verdict in health.verdicts}
    return [
        entry.verdict
        for key, entry in entries.items()
        if entry.verdict.state is State.NOTICE
        and key not in current
        and entry.told_at
        and health.checked_at - entry.told_at >= _WEEKLY
    ]

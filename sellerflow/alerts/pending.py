"""Decide what a check sends to a channel, given what the channel was sent before."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from sellerflow.alerts.channels import ChannelRecord
from sellerflow.health.verdict import Health, State, Verdict

# A check's start varies a little. Without this slack, a daily reminder would often slip to the following check.
_SLACK = timedelta(minutes=30)
DAILY = timedelta(days=1) - _SLACK
_WEEKLY = timedelta(days=7) - _SLACK

AlertKey = tuple[str, str]


@dataclass(frozen=True)
class StoredAlert:
    """A verdict that was sent to a channel, or that is queued for it if `sent_at` is None."""

    verdict: Verdict
    sent_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class PendingAlerts:
    opened: Sequence[Verdict] = ()
    still_open: Sequence[Verdict] = ()
    recovered: Sequence[StoredAlert] = ()
    gone: Sequence[StoredAlert] = ()
    """Problems whose source is not judged any more: a hold that was released, or a source that left the settings."""
    warnings: Sequence[Verdict] = ()
    due: bool = True


def alert_key(verdict: Verdict) -> AlertKey:
    return verdict.name, verdict.dedup_key if verdict.state is State.NOTICE else ""


def pending_alerts(
    record: ChannelRecord, stored: dict[AlertKey, StoredAlert], problems: Sequence[Verdict], health: Health
) -> PendingAlerts:
    now = health.checked_at
    sent = {key: alert.sent_at for key, alert in stored.items() if alert.sent_at}
    stale, judged = {v.name for v in problems}, {v.name for v in health.verdicts}
    opened = [v for v in problems if alert_key(v) not in sent]
    still_open = [v for v in problems if alert_key(v) in sent]
    ended = [alert for (name, dedup_key), alert in stored.items() if not dedup_key and name not in stale]
    notices = {key: alert.verdict for key, alert in stored.items() if alert.verdict.state is State.NOTICE}
    notices |= {alert_key(v): v for v in health.with_state(State.NOTICE) if v.dedup_key}
    warnings = [verdict for key, verdict in notices.items() if key not in sent]
    reminder = any(now - sent[alert_key(v)] >= DAILY for v in still_open)
    quiet = now - (record.last_delivered_at or record.first_seen_at or now) >= _WEEKLY
    failing = record.failing_since or record.channel.fault
    return PendingAlerts(
        opened=opened,
        still_open=still_open,
        recovered=[alert for alert in ended if alert.verdict.name in judged],
        gone=[alert for alert in ended if alert.verdict.name not in judged],
        warnings=warnings,
        due=bool(opened or ended or warnings or reminder or quiet or failing),
    )


def expired_warnings(stored: dict[AlertKey, StoredAlert], health: Health) -> list[Verdict]:
    """Warnings that have ended and were sent over a week ago. Until then they are kept, so as not to repeat them."""
    current = {alert_key(verdict) for verdict in health.verdicts}
    return [
        alert.verdict
        for key, alert in stored.items()
        if alert.verdict.state is State.NOTICE
        and key not in current
        and alert.sent_at
        and health.checked_at - alert.sent_at >= _WEEKLY
    ]

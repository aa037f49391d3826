"""Early warnings about ad reports: a queue that nears `max_wait`, and a day whose spend collapsed."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date, datetime, timedelta, tzinfo
from decimal import Decimal
from statistics import median
from typing import Any

from sellerflow.core.days import DAY, last_days, start_of
from sellerflow.core.durations import format_duration, rough_duration
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.profiles import read_profiles
from sellerflow.sources.ads.sources import configured_sources
from sellerflow.warehouse.coverage import SourceKey
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

_NEAR_MAX_WAIT = 0.8
_QUEUE_LOOKBACK = timedelta(days=3)

_SETTLED_AFTER = timedelta(hours=12)
_WATCHED_DAYS = 5
_PAST_DAYS = 14
_MIN_PAST_DAYS = 7
# Small advertisers get no warning. Size is measured in clicks, because those do not depend on the currency.
_MIN_CLICKS = 20
# This low because, with few campaigns, a normal day on which the largest is idle can cost under 20% of the median.
_COLLAPSED_BELOW = Decimal("0.1")


async def early_warnings(runtime: Runtime, now: datetime) -> list[Verdict]:
    return await _judge_queue_times(runtime, now) + await _judge_spend(runtime, now)


async def _judge_queue_times(runtime: Runtime, now: datetime) -> list[Verdict]:
    settings = runtime.settings
    max_wait = format_duration(settings.ads.max_wait)
    near = settings.ads.max_wait * _NEAR_MAX_WAIT
    verdicts = []
    for row in await runtime.warehouse.fetch(_SQL["queue_times"], since=now - _QUEUE_LOOKBACK):
        finished, unfinished = row.finished or timedelta(), row.unfinished or timedelta()
        account = settings.accounts.get(row.account)
        if not (account and account.ads) or max(finished, unfinished) < near:
            continue
        wait = (
            f"took {rough_duration(finished)}"
            if finished >= unfinished
            else f"passed {rough_duration(unfinished)}"
        )
        verdicts.append(
            Verdict(
                kind="ads",
                account=row.account,
                subject="queue time",
                state=State.NOTICE,
                reason=f"a recent report {wait} in Amazon's queue, and ads.max_wait is {max_wait}",
                fix="Raise ads.max_wait.",
                # Without a key, no alert is sent. A report that is still queued alerts only once its source is stale.
                dedup_key=f"max_wait {max_wait}" if finished >= near else "",
            )
        )
    return verdicts


async def _judge_spend(runtime: Runtime, now: datetime) -> list[Verdict]:
    start = now.date() - DAY * (_WATCHED_DAYS + _PAST_DAYS + 2)
    history: dict[SourceKey, dict[date, Any]] = defaultdict(dict)
    for row in await runtime.warehouse.fetch(_SQL["recent_spend"], start=start):
        history[SourceKey(row.owner, row.product, "campaigns")][row.day] = row
    profiles = await read_profiles(runtime.warehouse, runtime.settings)
    verdicts = []
    for key, (profile, product, _) in configured_sources(profiles, runtime.settings).items():
        days = history[key]
        for day in last_days(_WATCHED_DAYS, profile.yesterday(now)):
            usual = _usual_spend_if_collapsed(days, day, profile.zone)
            # If spend stays low for several days, warn only about the first.
            if usual and not _usual_spend_if_collapsed(days, day - DAY, profile.zone):
                verdicts.append(
                    Verdict(
                        kind="ads",
                        account=profile.account,
                        marketplace=profile.marketplace,
                        subject=f"{product} spend on {day}",
                        state=State.NOTICE,
                        reason=f"spend collapsed to {days[day].cost:,.2f} {profile.currency}, "
                        f"from a usual {usual:,.2f} {profile.currency}",
                        fix="Check budgets, billing and paused campaigns in the advertising console.",
                        dedup_key=f"profile {profile.profile_id}",
                    )
                )
    return verdicts


def _usual_spend_if_collapsed(days: Mapping[date, Any], day: date, zone: tzinfo) -> Decimal | None:
    """The median spend of the days before `day`, if that day's spend was far lower. `days` holds `recent_spend`."""
    if day not in days or days[day].requested_at < start_of(day + DAY, zone) + _SETTLED_AFTER:
        return None
    past = [days[earlier] for earlier in last_days(_PAST_DAYS, day - DAY) if earlier in days]
    if len(past) < _MIN_PAST_DAYS or median(earlier.clicks for earlier in past) < _MIN_CLICKS:
        return None
    usual = median(earlier.cost for earlier in past)
    # Some sellers switch their ads off on the same day every week.
    week_ago = days.get(day - DAY * 7)
    expected = min(usual, week_ago.cost) if week_ago else usual
    return usual if days[day].cost < expected * _COLLAPSED_BELOW else None

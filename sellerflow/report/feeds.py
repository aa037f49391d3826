"""The section on each account's feeds: waiting times, quota used, deferrals, and held or rejected SKUs."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from sellerflow.core.durations import format_duration, rough_duration
from sellerflow.feeds.status.overview import AccountStatus, feed_status
from sellerflow.feeds.status.summary import summarise_status
from sellerflow.pictures.charts import Bar, Plot, draw_bars
from sellerflow.pictures.drawing import Picture, Section
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_HOURS, _HOUR = 24, timedelta(hours=1)
_MAX_SKUS = 12
_CAUSES = {"throttled": "Amazon's 429"}


async def feed_sections(runtime: Runtime, now: datetime) -> list[Section]:
    statuses = await feed_status(runtime, limit=_MAX_SKUS)
    return [await _account_section(runtime, status, now) for status in statuses if status.mode != "off"]


async def _account_section(runtime: Runtime, status: AccountStatus, now: datetime) -> Section:
    settings, name = runtime.settings, status.account
    section = Section(
        f"feeds-{name}",
        f"Feeds · {name}",
        f"Nothing has been recorded. Start with `sellerflow feeds enqueue inventory FILE --account {name}`.",
    )
    summary = summarise_status(status, settings)
    if _MAX_SKUS in (len(status.holds), len(status.issues)):
        more = f"For more SKUs, run: sellerflow feeds status --account {name} --limit 1000"
        more += ". In the Prefect UI, run feeds-explain with no SKU to list every hold."
        summary = replace(summary, notes=(*summary.notes, more))
    if not status.marketplaces:
        return replace(section, summary=summary if summary.notes else None)
    if status.mode == "shadow":
        about = (
            "Shadow mode: changes are built and shown, and nothing is sent to Amazon. "
            f'To send them, set `feed_mode = "live"` in `accounts.{name}`.'
        )
        return replace(section, about=about, summary=summary)
    hour = now.astimezone(ZoneInfo(settings.timezone)).replace(minute=0, second=0, microsecond=0)
    first_hour = hour.astimezone(now.tzinfo) - _HOUR * (_HOURS - 1)
    values = {"since": now - _HOUR * _HOURS, "first_hour": first_hour, "period": settings.feeds.quota_period}
    rows = {key: await runtime.warehouse.fetch(sql, account=name, **values) for key, sql in _SQL.items()}
    return replace(
        section,
        about=f"The last {_HOURS} hours. The account's marketplaces share one stock and one quota. "
        "A deferred feed is no failure: it goes first next time.",
        pictures=(
            _draw_waits(status, rows["waits"], settings.freshness.feeds.stale_after, now),
            _draw_quota(status, rows["quota"], settings, first_hour),
            _draw_deferrals(name, rows["deferrals"]),
        ),
        summary=summary,
    )


def _draw_waits(status: AccountStatus, rows: list[Any], limit: timedelta, now: datetime) -> Picture:
    finished_waits = {row.marketplace: row.longest for row in rows}
    waiting: dict[str, timedelta] = defaultdict(timedelta)
    for each in status.marketplaces:
        waiting[each.marketplace] = max(waiting[each.marketplace], now - (each.waiting_since or now))
    bars = []
    for code, current in sorted(waiting.items()):
        wait = max(current, finished_waits.get(code, current))
        figure = rough_duration(wait) if wait or code in finished_waits else "nothing sent"
        if current:
            figure += ", still waiting" if current == wait else f", {rough_duration(current)} now"
        bars.append(Bar(code or "Stock", wait / _HOUR, figure, "over" if wait > limit else "wait"))
    picture = Picture(
        f"Longest wait · {status.account}",
        f"From a change to Amazon's answer. Limit {format_duration(limit)}",
    )
    draw_bars(picture, bars, limit / _HOUR)
    return picture


def _draw_quota(status: AccountStatus, rows: list[Any], settings: Settings, first_hour: datetime) -> Picture:
    limit, period = settings.feeds.quota_limit, format_duration(settings.feeds.quota_period)
    picture = Picture(
        f"Quota used · {status.account}",
        f"Feeds in each hour's busiest {period}, {settings.timezone}",
        f"{status.feeds_last_day:,} in all, {status.quota_used} in the last {period}",
    )
    zone = ZoneInfo(settings.timezone)
    hours = [f"{(first_hour + _HOUR * index).astimezone(zone):%H:%M}" for index in range(_HOURS)]
    labels = {index: hours[index] for index in range(_HOURS - 1, 0, -6)}
    plot = Plot(picture, _HOURS, max([limit, *(row.busiest for row in rows)]) * 1.05)
    plot.label(labels)
    for row in rows:
        if row.hour < _HOURS:
            tip = f"{hours[row.hour]}: {row.feeds} in the hour, at most {row.busiest} in {period}"
            plot.column("over" if 0 < limit < row.busiest else "wait", row.hour, row.busiest, tip)
    if limit:
        plot.limit(limit)
        picture.legend(("wait", "feeds"), ("limit", f"quota, {limit} in {period}"))
    return picture


def _draw_deferrals(account: str, rows: list[Any]) -> Picture:
    picture = Picture(
        f"Deferrals · {account}",
        "Times that due work had to wait, by cause" if rows else "No feed had to wait",
    )
    causes: dict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        causes[row.marketplace or "Stock"][_CAUSES.get(row.cause, row.cause)] = row.times
    bars = [
        Bar(place, sum(times.values()), ", ".join(f"{count} × {cause}" for cause, count in times.items()))  # noqa: RUF001
        for place, times in causes.items()
    ]
    if bars:
        draw_bars(picture, bars)
    return picture

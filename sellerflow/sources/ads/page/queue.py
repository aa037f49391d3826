"""The section on how long ad reports wait in Amazon's queue, against `ads.max_wait`."""

from datetime import UTC, datetime

from sellerflow.core.days import last_days, start_of
from sellerflow.core.durations import format_duration, rough_duration
from sellerflow.pictures.charts import SPREAD_LEGEND, Spread, days_to_plot, plot_waits
from sellerflow.pictures.drawing import Picture, short_date
from sellerflow.pictures.section import Section
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_DAYS = 30


async def queue_section(runtime: Runtime, now: datetime) -> Section:
    days, limit = last_days(_DAYS, now.astimezone(UTC).date()), runtime.settings.ads.max_wait
    rows = await runtime.warehouse.fetch(
        _SQL["queue_times"], since=start_of(days.start, UTC), overdue=now - limit
    )
    pictures = []
    for account in (name for name, account in runtime.settings.accounts.items() if account.ads):
        waits = {
            row.day: Spread(row.median, row.longest, row.longest > limit)
            for row in rows
            if row.account == account and row.finished
        }
        unfinished = {row.day: row.unfinished for row in rows if row.account == account and row.unfinished}
        if not waits and not unfinished:
            continue
        picture = Picture(f"Queue time · {account}")
        if waits:
            longest = max(spread.longest for spread in waits.values())
            margin = (
                f"{rough_duration(longest - limit)} over"
                if longest > limit
                else f"{rough_duration(limit - longest)} under"
            )
            picture.paragraph(
                f"Longest {rough_duration(longest)}, {margin} max_wait", "bad" if longest > limit else ""
            )
        if unfinished:
            picture.paragraph(f"Reports not seen to finish: {sum(unfinished.values()):,}", "bad")
        plotted = days_to_plot(days, *waits, *unfinished)
        plot = plot_waits(picture, plotted, waits, limit)
        for index, day in enumerate(plotted):
            if day in unfinished:
                plot.mark(
                    "unfinished", index, plot.top - 7, f"{short_date(day)}: {unfinished[day]:,} unfinished"
                )
        pictures.append(picture)
    if not pictures:
        return Section("queue", "Amazon's report queue", f"No report has finished in the last {_DAYS} days.")
    return Section(
        "queue",
        "Amazon's report queue",
        "From request to completion, by the UTC day of the request. A report that outlasts `ads.max_wait` is "
        "picked up by a later attempt or run. If that happens often, raise it.",
        tuple(pictures),
        (
            *SPREAD_LEGEND,
            ("limit", f"max_wait, {format_duration(limit)}"),
            ("over", "over max_wait"),
            ("unfinished", "stuck or still queued"),
        ),
    )

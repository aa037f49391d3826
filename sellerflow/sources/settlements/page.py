"""The section of the page on how late transactions arrive, against each account's threshold."""

from datetime import UTC, datetime, timedelta

from sellerflow.core.days import last_days
from sellerflow.core.durations import format_duration
from sellerflow.pictures.charts import SPREAD_LEGEND, Spread, days_to_plot, plot_waits
from sellerflow.pictures.drawing import Picture, Section
from sellerflow.runtime import Runtime
from sellerflow.sources.settlements.lag import measure_lag

_DAYS = 30
_HOUR = timedelta(hours=1)


async def lag_sections(runtime: Runtime, now: datetime) -> list[Section]:
    days, limits = last_days(_DAYS, now.astimezone(UTC).date()), runtime.settings.freshness.settlements
    if not (accounts := await measure_lag(runtime, days)):
        return []
    pictures = []
    for each in accounts:
        if lag := each.lag:
            limit = limits.accounts.get(each.account, limits.stale_after)
            picture = Picture(
                f"Settlement lag · {each.account}",
                f"Median {lag.median_hours} h, 95% within {lag.p95_hours} h, longest {lag.longest_hours} h",
                f"Transactions: {lag.transactions:,}. The threshold is {format_duration(limit)}",
            )
            waits = {
                day: Spread(
                    _HOUR * daily.median_hours,
                    _HOUR * daily.longest_hours,
                    _HOUR * daily.median_hours > limit,
                )
                for day, daily in each.by_day.items()
            }
            plot_waits(picture, days_to_plot(days, *waits), waits, limit)
            pictures.append(picture)
    if not pictures:
        about = f"No transaction was seen to arrive in the last {_DAYS} days. Measuring takes two nights in a row."
        return [Section("settlements", "Settlement lag", about)]
    about = (
        "From posted to first pulled, by the UTC day of arrival. About two days is normal. An account is stale "
        "only when even its newest transaction is older than the threshold."
    )
    legend = (*SPREAD_LEGEND, ("limit", "threshold"), ("over", "median over the threshold"))
    return [Section("settlements", "Settlement lag", about, tuple(pictures), legend)]

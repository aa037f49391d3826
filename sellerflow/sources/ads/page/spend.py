"""Daily spend and sales. Each currency has a picture of its own, since different currencies cannot be added."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from sellerflow.core.days import Window, consecutive_runs, last_days
from sellerflow.pictures.calendar import DayState
from sellerflow.pictures.charts import Plot
from sellerflow.pictures.drawing import Picture, date_labels, short_date
from sellerflow.pictures.section import Section
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.page.calendars import SPEND_REPORT, Calendars, ReportCalendar
from sellerflow.sources.ads.sources import configured_sources
from sellerflow.warehouse.coverage import SourceKey
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_DAYS = 30


class _Totals(NamedTuple):
    cost: Decimal = Decimal()
    sales: Decimal = Decimal()


async def spend_section(runtime: Runtime, calendars: Calendars) -> Section:
    window = last_days(_DAYS, calendars.window.end) & calendars.window
    sources = [each for each in calendars.sources if each.report == SPEND_REPORT]
    totals: dict[str, dict[date, _Totals]] = defaultdict(dict)
    for row in await runtime.warehouse.fetch(
        _SQL["daily"],
        profiles=[each.profile.profile_id for each in sources],
        products=[each.product for each in sources],
        start=window.start,
        end=window.end,
    ):
        totals[row.currency][row.date] = _Totals(row.cost, row.sales)
    if not totals:
        return Section("spend", "Ad spend and sales", f"No spend is stored for {window}.")
    configured = configured_sources([each.profile for each in sources], runtime.settings, [SPEND_REPORT])
    not_loaded: dict[str, set[date]] = defaultdict(set)
    for row in await runtime.warehouse.fetch(_SQL["not_loaded"], days=list(window)):
        if part := configured.get(SourceKey(row.profile_id, row.product, SPEND_REPORT)):
            not_loaded[part[0].currency].update(row.days)
    pictures = (
        _draw_currency(
            currency,
            days,
            not_loaded[currency],
            [each for each in sources if each.profile.currency == currency],
            window,
        )
        for currency, days in totals.items()
    )
    return Section(
        "spend",
        "Ad spend and sales",
        f"Each day from {window}. Amazon goes on attributing sales for up to two weeks, so the last days read low. "
        "Sellers report that these sales exclude VAT.",
        tuple(pictures),
        (("spend", "spend"), ("sales", "attributed sales"), ("gap", "not all of the day is loaded")),
    )


def _draw_currency(
    currency: str,
    totals: Mapping[date, _Totals],
    not_loaded: Set[date],
    sources: Sequence[ReportCalendar],
    window: Window,
) -> Picture:
    states = {day: {each.calendar.days[day] for each in sources} for day in window}
    loaded = {
        day: totals.get(day, _Totals())
        for day in window
        if day in totals or (day not in not_loaded and states[day] & {DayState.LOADED, DayState.NO_SPEND})
    }
    # A day with no data that is not overdue yet is not shown as a gap.
    gaps = [
        day for day in sorted(not_loaded) if day in totals or states[day] & {DayState.MISSING, DayState.LOST}
    ]
    cost, sales = (sum(column) for column in zip(*totals.values(), strict=True))
    places = " ".join(dict.fromkeys(each.profile.marketplace for each in sources))
    picture = Picture(f"{currency} · {places}" if places else currency)
    if gaps:
        picture.paragraph(f"The totals read low: gaps on {len(gaps)} of {len(window)} days", "bad")

    def draw_panel(caption: str, highest: Decimal) -> Plot:
        picture.paragraph(caption, "strong")
        plot = Plot(picture, len(window), float(highest), height=66)
        for run in consecutive_runs(gaps):
            plot.band("gap", (run.start - window.start).days, len(run), f"{run}: not all is loaded")
        return plot

    share = f", {cost / sales:.0%} of sales" if sales else ""
    plot = draw_panel(f"Spend {cost:,.2f} {currency}{share}", max(each.cost for each in totals.values()))
    for day, each in loaded.items():
        tip = f"{short_date(day)}: spend {each.cost:,.2f} {currency}, sales {each.sales:,.2f} {currency}"
        plot.column("spend", (day - window.start).days, float(each.cost), tip)
    picture.bottom += 10
    plot = draw_panel(f"Sales {sales:,.2f} {currency}", max(each.sales for each in totals.values()))
    # Break the line at days that are not loaded, so that they do not look like days without sales.
    for run in consecutive_runs(loaded):
        points = [
            f"{plot.x((day - window.start).days + 0.5):.1f},{plot.y(float(loaded[day].sales)):.1f}"
            for day in run
        ]
        picture.add("polyline", "sales", points=" ".join([points[0], *points]))
    plot.label(date_labels(list(window)))
    return picture

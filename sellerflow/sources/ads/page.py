"""The sections of the page that show ads: coverage, spend and sales, and Amazon's report queue."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence, Set
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import NamedTuple

from sellerflow.core.days import Window, consecutive_runs, last_days, start_of
from sellerflow.core.durations import format_duration, rough_duration
from sellerflow.pictures.calendar import LEGEND, Calendar, DayState, calendar_window, draw_calendars
from sellerflow.pictures.charts import SPREAD_LEGEND, Plot, Spread, days_to_plot, plot_waits
from sellerflow.pictures.drawing import Picture, Section, date_labels, short_date
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.profiles import Profile, read_profiles
from sellerflow.sources.ads.reports import Figures
from sellerflow.sources.ads.sources import configured_sources, stored_sources
from sellerflow.warehouse.coverage import SourceKey
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_SPEND_REPORT = "campaigns"
_DAYS = 30


class ReportCalendar(NamedTuple):
    profile: Profile
    product: str
    report: str
    calendar: Calendar


async def ads_sections(runtime: Runtime, now: datetime) -> list[Section]:
    settings = runtime.settings
    if not any(account.ads for account in settings.accounts.values()):
        return []
    configured = configured_sources(await read_profiles(runtime.warehouse, settings), settings)
    if not (sources := await stored_sources(runtime, configured)):
        return [
            Section("coverage", "Ad coverage", "No ad report has been pulled yet. Run `sellerflow nightly`.")
        ]
    end = max(source.profile.yesterday(now) for source in sources)
    window = calendar_window((source.coverage for source in sources), end)
    ids = [source.id for source in sources if source.report.name == _SPEND_REPORT]
    no_spend = dict(await runtime.warehouse.fetch(_SQL["no_spend"], ids=ids, start=window.start, end=end))
    calendars = []
    for source in sources:
        backfill_window, zone = source.backfill_window(settings, now), source.profile.zone
        grace, idle_days = settings.freshness.ads.threshold(source.report.name), no_spend.get(source.id, [])
        calendar = Calendar.of(source.coverage, window, backfill_window, zone, grace, now, idle_days)
        calendars.append(ReportCalendar(source.profile, source.product, source.report.name, calendar))
    return [
        _coverage_section(calendars, window),
        await _spend_section(runtime, calendars, last_days(_DAYS, end) & window),
        await _queue_section(runtime, now),
    ]


def _coverage_section(calendars: Sequence[ReportCalendar], window: Window) -> Section:
    """A picture for each profile, with a row of days for each ad product."""
    gaps_first = sorted(
        _by_profile(calendars).items(), key=lambda item: not any(each.calendar.missing for each in item[1])
    )
    return Section(
        "coverage",
        "Ad coverage",
        f"Each day from {window}, for Sponsored Products (SP), Brands (SB) and Display (SD). "
        "Missing days can still be healed with `sellerflow backfill`.",
        tuple(_draw_profile(name, sources) for name, sources in gaps_first),
        tuple(LEGEND.items()),
    )


def _by_profile(sources: Sequence[ReportCalendar]) -> dict[str, list[ReportCalendar]]:
    """Under a name such as `DE · eu`. The name holds the profile's id only if a marketplace has several."""
    profiles = Counter((each.account, each.marketplace) for each in {source.profile for source in sources})
    groups: dict[str, list[ReportCalendar]] = defaultdict(list)
    for each in sources:
        account, code = each.profile.account, each.profile.marketplace
        suffix = f" · profile {each.profile.profile_id}" if profiles[account, code] > 1 else ""
        groups[f"{code} · {account}{suffix}"].append(each)
    return groups


def _draw_profile(name: str, sources: Sequence[ReportCalendar]) -> Picture:
    """A product's reports share a row if they have the same gaps."""
    rows: dict[tuple[str, tuple[date, ...], tuple[date, ...]], list[ReportCalendar]] = defaultdict(list)
    products = list(dict.fromkeys(each.product for each in sources))
    for each in sorted(
        sources, key=lambda each: (products.index(each.product), each.report != _SPEND_REPORT)
    ):
        rows[each.product, each.calendar.missing, each.calendar.lost].append(each)
    drawn = []
    for (product, *_), row in rows.items():
        is_whole_product = len(row) == sum(each.product == product for each in sources)
        caption = "" if is_whole_product else ", ".join(each.report for each in row)
        drawn.append((product, row[0].calendar, caption))
    reports = len({each.report for each in sources})
    return draw_calendars(name, drawn, f"No gaps in {reports} reports" if reports > 1 else "No gaps")


async def _spend_section(runtime: Runtime, calendars: Sequence[ReportCalendar], window: Window) -> Section:
    """Each currency has a picture of its own, since different currencies cannot be added."""
    sources = [each for each in calendars if each.report == _SPEND_REPORT]
    totals: dict[str, dict[date, Figures]] = defaultdict(dict)
    for row in await runtime.warehouse.fetch(
        _SQL["daily"],
        profiles=[each.profile.profile_id for each in sources],
        products=[each.product for each in sources],
        start=window.start,
        end=window.end,
    ):
        totals[row.currency][row.date] = Figures(row.cost, row.sales)
    if not totals:
        return Section("spend", "Ad spend and sales", f"No spend is stored for {window}.")
    configured = configured_sources([each.profile for each in sources], runtime.settings, [_SPEND_REPORT])
    not_loaded: dict[str, set[date]] = defaultdict(set)
    for row in await runtime.warehouse.fetch(_SQL["not_loaded"], days=list(window)):
        if part := configured.get(SourceKey(row.profile_id, row.product, _SPEND_REPORT)):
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
    totals: Mapping[date, Figures],
    not_loaded: Set[date],
    sources: Sequence[ReportCalendar],
    window: Window,
) -> Picture:
    states = {day: {each.calendar.days[day] for each in sources} for day in window}
    loaded = {
        day: totals.get(day, Figures())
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


async def _queue_section(runtime: Runtime, now: datetime) -> Section:
    """How long reports wait in Amazon's queue, against `ads.max_wait`."""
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

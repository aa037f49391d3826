"""The section on coverage: a picture for each profile, with a row of days for each ad product."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import date

from sellerflow.core.days import Window
from sellerflow.pictures.calendar import LEGEND, ROW_LEFT, draw_dates, draw_row
from sellerflow.pictures.drawing import Picture
from sellerflow.pictures.section import Section
from sellerflow.sources.ads.page.calendars import SPEND_REPORT, Calendars, ReportCalendar


def coverage_section(calendars: Calendars | None) -> Section:
    if not calendars:
        return Section(
            "coverage", "Ad coverage", "No ad report has been pulled yet. Run `sellerflow nightly`."
        )
    gaps_first = sorted(
        _by_profile(calendars.sources).items(),
        key=lambda item: not any(each.calendar.missing for each in item[1]),
    )
    return Section(
        "coverage",
        "Ad coverage",
        f"Each day from {calendars.window}, for Sponsored Products (SP), Brands (SB) and Display (SD). "
        "Missing days can still be healed with `sellerflow backfill`.",
        tuple(_draw_profile(name, sources, calendars.window) for name, sources in gaps_first),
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


def _draw_profile(name: str, sources: Sequence[ReportCalendar], window: Window) -> Picture:
    """A product's reports share a row if they have the same gaps."""
    rows: dict[tuple[str, tuple[date, ...], tuple[date, ...]], list[ReportCalendar]] = defaultdict(list)
    products = list(dict.fromkeys(each.product for each in sources))
    for each in sorted(sources, key=lambda each: (products.index(each.product), each.report != SPEND_REPORT)):
        rows[each.product, each.calendar.missing, each.calendar.lost].append(each)
    reports, picture = {each.report for each in sources}, Picture(name)
    gaps = [row[0].calendar.gap_lines for row in rows.values()]
    shared_gaps = [gap for gap in gaps[0] if all(gap in others for others in gaps)]
    if not any(gaps):
        picture.paragraph(f"No gaps in {len(reports)} reports" if len(reports) > 1 else "No gaps")
    for text, style in shared_gaps:
        picture.paragraph(text, style)
    for row, row_gaps in zip(rows.values(), gaps, strict=True):
        draw_row(picture, row[0].product, row[0].calendar)
        if len(row) < sum(each.product == row[0].product for each in sources):
            picture.paragraph(", ".join(each.report for each in row), x=ROW_LEFT)
        for text, style in (gap for gap in row_gaps if gap not in shared_gaps):
            picture.paragraph(text, style, ROW_LEFT)
    draw_dates(picture, window)
    return picture

"""The calendars of coverage: a picture for each marketplace, and a row for each ad product."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from itertools import groupby

from sellerflow.core.days import Window, describe_days
from sellerflow.pictures.charts import label_columns
from sellerflow.pictures.drawing import LEFT, RIGHT, Picture, date_labels
from sellerflow.pictures.section import Section
from sellerflow.sources.ads.page.calendars import SPEND_REPORT, Calendar, Calendars, Fate

_ROW_LEFT, _ROW_HEIGHT = LEFT + 24, 14
_MEANINGS = {
    Fate.LOADED: "loaded",
    Fate.IDLE: "no spend",
    Fate.MISSING: "missing",
    Fate.LOST: "lost for good",
    Fate.UNDUE: "not due, or before the history",
}


def coverage_section(calendars: Calendars | None) -> Section:
    if not calendars:
        return Section(
            "coverage", "Ad coverage", "No ad report has been pulled yet. Run `sellerflow nightly`."
        )
    places = sorted(
        calendars.by_profile().items(), key=lambda place: not any(each.missing for each in place[1])
    )
    return Section(
        "coverage",
        "Ad coverage",
        f"Each day from {calendars.window}, for Sponsored Products (SP), Brands (SB) and Display (SD). "
        "Missing days can still be healed with `sellerflow backfill`.",
        tuple(_picture(name, rows, calendars.window) for name, rows in places),
        tuple(_MEANINGS.items()),
    )


def _picture(name: str, calendars: Sequence[Calendar], window: Window) -> Picture:
    """A product's reports share a row as long as they have the same gaps."""
    alike: dict[tuple[str, tuple[date, ...], tuple[date, ...]], list[Calendar]] = defaultdict(list)
    products = list(dict.fromkeys(each.product for each in calendars))
    for each in sorted(
        calendars, key=lambda each: (products.index(each.product), each.report != SPEND_REPORT)
    ):
        alike[each.product, each.missing, each.lost].append(each)
    reports = {each.report for each in calendars}
    picture, step = Picture(name), (RIGHT - _ROW_LEFT) / len(window)
    gaps = [_gaps(rows[0]) for rows in alike.values()]
    shared = [gap for gap in gaps[0] if all(gap in others for others in gaps)]
    if not any(gaps):
        picture.say(f"No gaps in {len(reports)} reports" if len(reports) > 1 else "No gaps")
    for text, style in shared:
        picture.say(text, style)
    for rows, own in zip(alike.values(), gaps, strict=True):
        _draw_row(picture, rows[0], step)
        if len(rows) < sum(each.product == rows[0].product for each in calendars):
            picture.say(", ".join(each.report for each in rows), x=_ROW_LEFT)
        for text, style in (gap for gap in own if gap not in shared):
            picture.say(text, style, _ROW_LEFT)
    picture.bottom += 3
    label_columns(picture, date_labels(list(window)), _ROW_LEFT, step)
    return picture


def _gaps(calendar: Calendar) -> list[tuple[str, str]]:
    """Each kind of gap in words, with its style."""
    kinds = (("Missing", calendar.missing, "bad"), ("Lost", calendar.lost, ""))
    return [(f"{kind} {describe_days(days, 2)}", style) for kind, days, style in kinds if days]


def _draw_row(picture: Picture, calendar: Calendar, step: float) -> None:
    top, x = picture.bottom + 5, float(_ROW_LEFT)
    picture.text(calendar.product, LEFT, top + 11, "strong")
    for fate, run in groupby(calendar.days, calendar.days.__getitem__):
        days = list(run)
        tip = f"{calendar.product} {Window(days[0], days[-1])}: {_MEANINGS[fate]}"
        picture.mark(fate, x, top, step * len(days), _ROW_HEIGHT, tip)
        x += step * len(days)
    # One dashed stroke cuts the whole row into days.
    middle, gap = top + _ROW_HEIGHT / 2, min(step / 8, 1)
    cuts = picture.add("line", "cuts", x1=_ROW_LEFT, y1=middle, x2=RIGHT, y2=middle)
    cuts.set("stroke-dasharray", f"0 {step - gap:.4f} {gap:.4f} 0")
    picture.bottom = top + _ROW_HEIGHT

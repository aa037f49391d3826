"""The European Central Bank's history of reference rates. The rates are invented."""

import io
import math
import zipfile
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

from dateutil.easter import easter

from .wire import Answer, Operation, Request, Subject
from .world import MARKETPLACES, World

ECB_PATH = "/ecb/stats/eurofxref"

_PUBLISHED_AT = time(16, tzinfo=ZoneInfo("Europe/Berlin"))
_PER_DOLLAR = {each.currency: float(each.money(each.units_per_dollar)) for each in MARKETPLACES.values()} | {
    "CHF": 0.85,
    "CNY": 7.2,
}
_LISTED = [code for code in _PER_DOLLAR if code not in ("EUR", "AED", "SAR", "EGP")]
# A currency that the euro replaced keeps its column.
_COLUMNS = [*_LISTED, "CYP"]


class Ecb:
    def __init__(self, world: World) -> None:
        self._world = world
        self.first_day = world.now().date() - timedelta(days=450)
        """The real history begins in 1999. A shorter one loads sooner."""
        self.last_day = date.max
        """Nothing is published after this day."""
        self.suspended: dict[str, date] = {}
        """The day from which a currency has no rate."""
        self.edit_csv: Callable[[str], str] = str

    def published(self) -> dict[date, dict[str, Decimal]]:
        """Units per euro on each day that has been published, newest first."""
        now = self._world.now()
        newest = min(now.date(), self.last_day)
        days = (newest - timedelta(days=age) for age in range((newest - self.first_day).days + 1))
        return {
            day: {code: self._rate(code, day) for code in _LISTED if day < self.suspended.get(code, date.max)}
            for day in days
            if _is_working_day(day) and datetime.combine(day, _PUBLISHED_AT) <= now
        }

    def operations(self) -> list[Operation]:
        path = f"{ECB_PATH}/eurofxref-hist.zip"
        return [Operation("ecb_history", "GET", path, lambda _: Subject(), self._history, _error_page)]

    def _rate(self, currency: str, day: date) -> Decimal:
        angle = day.toordinal() + self._world.seed + 7 * _LISTED.index(currency)
        drift = 1 + 0.03 * math.sin(angle / 40) + 0.004 * math.sin(angle * 1.3)
        return Decimal(f"{_PER_DOLLAR[currency] / _PER_DOLLAR['EUR'] * drift:.5g}")

    def _history(self, _: Request) -> Answer:
        rows = [["Date", *_COLUMNS]] + [
            [str(day), *(str(rates.get(code, "N/A")) for code in _COLUMNS)]
            for day, rates in self.published().items()
        ]
        with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(
                "eurofxref-hist.csv", self.edit_csv("".join(",".join(row) + ",\n" for row in rows))
            )
        return Answer(200, content.getvalue(), "application/zip")


def _is_working_day(day: date) -> bool:
    is_holiday = (day.month, day.day) in ((1, 1), (5, 1), (12, 25), (12, 26))
    return day.weekday() < 5 and not is_holiday and (day - easter(day.year)).days not in (-2, 1)


def _error_page(status: int, reason: str) -> Answer:
    return Answer(status, f"<html><body><h1>{reason}</h1></body></html>".encode(), "text/html")

"""A seller's trade in one marketplace: its size and its taxes."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from ..world import MARKETPLACES, Marketplace

# fmt: off
_TAX_PERCENT = {
    "US": 8, "CA": 13, "MX": 16, "BR": 17, "GB": 20, "DE": 19, "FR": 20, "IT": 22, "ES": 21, "NL": 21,
    "BE": 21, "IE": 23, "PL": 23, "SE": 25, "TR": 20, "AE": 5, "SA": 15, "EG": 14, "ZA": 15, "IN": 18,
    "JP": 10, "AU": 10, "SG": 9,
}
# fmt: on
_TAX_ON_TOP = ("US", "CA")
_WITHHELD_AS = {
    "US": "MarketplaceFacilitatorTax",
    "CA": "MarketplaceFacilitatorTax",
    "GB": "MarketplaceFacilitatorVAT",
}
_SIZES = {"US": 1, "DE": 1, "JP": 1, "GB": 0.75, "FR": 0.45, "IT": 0.35, "ES": 0.3, "CA": 0.3}
_SMALL_SIZE = 0.12
_STEADY_ORDERS = 4


@dataclass(frozen=True)
class Store:
    """All that a day's orders depend on, so it is also the key under which they are cached."""

    seed: int
    account: str
    code: str
    orders_per_day: int
    vat_calculated: bool

    @property
    def marketplace(self) -> Marketplace:
        return MARKETPLACES[self.code]

    @property
    def tax_percent(self) -> int:
        return _TAX_PERCENT[self.code]

    @property
    def tax_included(self) -> bool:
        return self.code not in _TAX_ON_TOP

    @property
    def withheld_as(self) -> str | None:
        """The name under which Amazon keeps the tax, where it pays the tax office itself."""
        return _WITHHELD_AS.get(self.code)

    @property
    def fee_tax_percent(self) -> int:
        return self.tax_percent if self.marketplace.region == "eu" else 0

    def orders(self, demand: float = 1) -> float:
        """The orders of a day. The first few come every day in every store, so that a small shop has no empty day."""
        steady = min(self.orders_per_day, _STEADY_ORDERS)
        return steady + (self.orders_per_day - steady) * _SIZES.get(self.code, _SMALL_SIZE) * demand

    def without_tax(self, price: int) -> int:
        return round(price * 100 / (100 + self.tax_percent)) if self.tax_included else price

    def cents(self, us_cents: int) -> int:
        """About this many US cents, in the smallest unit of the store's currency."""
        return us_cents * self.marketplace.units_per_dollar // 100


def time_on(day: date, seconds: int = 0) -> datetime:
    """A time of this UTC day. Any number will do for `seconds`, since whole days are dropped."""
    return datetime.combine(day, time(), UTC) + timedelta(seconds=seconds % 86_400)


def each_day(start: date, end: date) -> list[date]:
    return [start + timedelta(offset) for offset in range((end - start).days + 1)]

"""Each campaign's daily figures, as Amazon would report them at a given time."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

from ..world import Marketplace, seeded_numbers
from .entities import Campaign, Part, Profile

# A day's age is 1 while it is the profile's yesterday.
_TRAFFIC_FINAL_AT_AGE = 4
_LATE_ORDER_AGES = (2, 8, 15, 29, 42)
_IDLE_ONE_DAY_IN = 7


class Window(IntEnum):
    """How long after an ad was clicked, or seen, an order is credited to it."""

    CLICK_1 = 0
    CLICK_7 = 1
    CLICK_14 = 2
    CLICK_30 = 3
    CLICK_OR_VIEW_14 = 4


class Totals(NamedTuple):
    impressions: int
    clicks: int
    cost: Decimal
    purchases: int
    sales: Decimal
    units: int


class Activity(NamedTuple):
    day: date
    part: Part
    store: Marketplace
    impressions: int
    clicks: int
    spent: int
    orders: tuple[int, ...]
    """The number of orders in each attribution `Window`."""

    @property
    def cost(self) -> Decimal:
        return self.store.money(self.spent)

    def purchases(self, window: Window) -> int:
        return self.orders[window]

    def units(self, window: Window) -> int:
        return self.orders[window] * 5 // 4

    def sales(self, window: Window) -> Decimal:
        return self.store.money(self.units(window) * self.part.campaign.price)


def console_window(profile: Profile, product: str) -> Window:
    if product != "SP":
        return Window.CLICK_OR_VIEW_14
    return Window.CLICK_14 if profile.type == "vendor" else Window.CLICK_7


def campaign_figures(campaign: Campaign, day: date, age: int, restated_days: int) -> tuple[int, ...] | None:
    """Impressions, clicks, cost, then the orders in each `Window`. None if the campaign was idle that day."""
    idle, demand, reach, rate, invalid, conversion, late, slow = seeded_numbers(campaign.id, day.toordinal())
    if idle % _IDLE_ONE_DAY_IN == 0 and not campaign.always_on:
        return None
    clicks = campaign.clicks * (70 + demand % 60 + 15 * (day.weekday() >= 5)) // 100
    orders = 1 + clicks * (4 + conversion % 8) // 100
    restated_age = min(age, restated_days)
    orders += sum(late >> bit & 1 for bit, due in enumerate(_LATE_ORDER_AGES) if due <= restated_age)
    # A recent day includes invalid clicks, which Amazon removes and refunds over the next few days.
    clicks += max(0, _TRAFFIC_FINAL_AT_AGE - age) * (1 + invalid % 2)
    orders_14d = orders + 1 + slow % 2
    figures = (
        clicks * (90 + reach % 200) + reach % 89,
        clicks,
        clicks * campaign.bid * (700 + rate % 300) // 1000,
        *(orders * 2 // 3, orders, orders_14d, orders_14d + 1, orders_14d + 2 + slow % 3),
    )
    return figures if age > 0 else tuple(figure // 2 for figure in figures)


def split_among_parts(
    figures: tuple[int, ...], shares: tuple[Part, ...], grain: str, day: date, store: Marketplace
) -> Iterator[Activity]:
    for part in shares:
        impressions, clicks, spent, *orders = [figure * part.percent // 100 for figure in figures]
        if grain == "purchased_products":
            if any(orders):
                yield Activity(day, part, store, 0, 0, 0, tuple(orders))
        elif clicks or (impressions and grain != "search_terms"):
            yield Activity(day, part, store, impressions, clicks, spent, tuple(orders))

"""What each campaign did on each day, as Amazon would tell it at a given time."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

from ..world import Marketplace, seeded_numbers
from .entities import GRAINS, Campaign, Part, Profile, make_campaign, parts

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
    """One count for each `Window`."""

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


@dataclass(frozen=True)
class AdHistory:
    seed: int
    campaigns: int
    restated_days: int

    def activity(
        self, profile: Profile, product: str, grain: str, start: date, end: date, at: datetime
    ) -> Iterator[Activity]:
        """The rows of a report requested at `at`. A part with no activity on a day has none."""
        if product not in GRAINS[grain].products:
            return
        store = profile.store
        today = store.day(at)
        days = [start + timedelta(offset) for offset in range((min(end, today) - start).days + 1)]
        for index in range(self.campaigns):
            campaign = make_campaign(self.seed, profile.profile_id, store.units_per_dollar, product, index)
            shares = parts(campaign, grain)
            for day in days:
                if figures := self._campaign_day(campaign, day, (today - day).days):
                    yield from _split_among_parts(figures, shares, grain, day, store)

    def _campaign_day(self, campaign: Campaign, day: date, age: int) -> tuple[int, ...] | None:
        """Impressions, clicks, cost, then orders by window."""
        idle, demand, reach, rate, invalid, conversion, late, slow = seeded_numbers(
            campaign.id, day.toordinal()
        )
        if idle % _IDLE_ONE_DAY_IN == 0 and not campaign.always_on:
            return None
        clicks = campaign.clicks * (70 + demand % 60 + 15 * (day.weekday() >= 5)) // 100
        orders = 1 + clicks * (4 + conversion % 8) // 100
        restated_age = min(age, self.restated_days)
        orders += sum(late >> bit & 1 for bit, due in enumerate(_LATE_ORDER_AGES) if due <= restated_age)
        # Clicks that Amazon has yet to find invalid and refund.
        clicks += max(0, _TRAFFIC_FINAL_AT_AGE - age) * (1 + invalid % 2)
        fortnight = orders + 1 + slow % 2
        figures = (
            clicks * (90 + reach % 200) + reach % 89,
            clicks,
            clicks * campaign.bid * (700 + rate % 300) // 1000,
            *(orders * 2 // 3, orders, fortnight, fortnight + 1, fortnight + 2 + slow % 3),
        )
        return figures if age > 0 else tuple(figure // 2 for figure in figures)


def _split_among_parts(
    figures: tuple[int, ...], shares: tuple[Part, ...], grain: str, day: date, store: Marketplace
) -> Iterator[Activity]:
    for part in shares:
        impressions, clicks, spent, *orders = [figure * part.percent // 100 for figure in figures]
        if grain == "purchased_products":
            if any(orders):
                yield Activity(day, part, store, 0, 0, 0, tuple(orders))
        elif clicks or (impressions and grain != "search_terms"):
            yield Activity(day, part, store, impressions, clicks, spent, tuple(orders))

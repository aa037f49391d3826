"""Each campaign's daily figures, as Amazon would report them at a given time."""

from collections.abc import Iterator, Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from ..world import Marketplace, seeded_numbers
from .attribution import Conversion
from .attribution import Window as Window
from .entities import Campaign, Part, Profile

# A day's age is 1 while it is the profile's yesterday.
TRAFFIC_FINAL_AT_AGE = 4
_IDLE_ONE_DAY_IN = 7


class Traffic(NamedTuple):
    impressions: int
    clicks: int
    spent: int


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
    conversions: Sequence[Conversion]

    @property
    def cost(self) -> Decimal:
        return self.store.money(self.spent)

    def purchases(self, window: Window) -> int:
        return sum(window in each.windows for each in self.conversions)

    def units(self, window: Window) -> int:
        return sum(each.units for each in self.conversions if window in each.windows)

    def sales(self, window: Window) -> Decimal:
        return self.store.money(sum(each.sales for each in self.conversions if window in each.windows))


def console_window(profile: Profile, product: str) -> Window:
    if product != "SP":
        return Window.CLICK_OR_VIEW_14
    return Window.CLICK_14 if profile.type == "vendor" else Window.CLICK_7


def campaign_traffic(campaign: Campaign, day: date, age: int) -> Traffic | None:
    """None if the campaign was idle that day."""
    idle, demand, reach, rate, *_ = seeded_numbers(campaign.id, day.toordinal())
    if idle % _IDLE_ONE_DAY_IN == 0 and not campaign.always_on:
        return None
    clicks = campaign.clicks * (70 + demand % 60 + 15 * (day.weekday() >= 5)) // 100
    # A recent day includes invalid clicks, which Amazon removes and refunds over the next few days.
    clicks += max(0, TRAFFIC_FINAL_AT_AGE - age)
    wanted = clicks * campaign.bid * (700 + rate % 300) // 1000
    if wanted > campaign.budget:
        clicks = max(1, clicks * campaign.budget // wanted)
    traffic = Traffic(clicks * (90 + reach % 200) + reach % 89, clicks, min(wanted, campaign.budget))
    return traffic if age > 0 else Traffic(*(figure // 2 for figure in traffic))


def split_among_parts(
    traffic: Traffic,
    credited: Sequence[Conversion],
    shares: tuple[Part, ...],
    grain: str,
    day: date,
    store: Marketplace,
) -> Iterator[Activity]:
    for part in shares:
        impressions, clicks, spent = (figure * part.percent // 100 for figure in traffic)
        own = [each for each in credited if each.ad % len(shares) == part.index]
        if grain == "purchased_products":
            if others := [each for each in own if each.other_product]:
                yield Activity(day, part, store, 0, 0, 0, others)
        elif clicks or (impressions and grain != "search_terms"):
            yield Activity(day, part, store, impressions, clicks, spent, own)

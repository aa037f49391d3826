"""Which of the trade's real order lines Amazon credits to which campaign.

A sale is credited to the day of the purchase, where Amazon would use the day of the click. So a day's
attributed sales are always a part of that day's orders.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ..trade.purchases import placed_on
from ..trade.stores import Store, each_day
from ..world import seeded_numbers
from .entities import ADS_PER_CAMPAIGN, advertiser_of

# Of twenty lines of an advertised product, these many follow an ad of each kind. The rest are organic.
_SOURCES = ("SP",) * 9 + ("SB", "SD") * 2 + (None,) * 7
# A day's age is 1 while it is the profile's yesterday.
_LATE_AGES = (2, 2, 2, 8, 8, 15, 29, 42)


class Window(IntEnum):
    """How long after an ad was clicked, or seen, an order is credited to it."""

    CLICK_1 = 0
    CLICK_7 = 1
    CLICK_14 = 2
    CLICK_30 = 3
    CLICK_OR_VIEW_14 = 4


_SAME_DAY = frozenset(Window)
_FIRST_WEEK = _SAME_DAY - {Window.CLICK_1}
_SECOND_WEEK = _FIRST_WEEK - {Window.CLICK_7}


class Conversion(NamedTuple):
    units: int
    sales: int
    """Without tax, in the currency's smallest unit."""
    windows: frozenset[Window] = _SAME_DAY
    ad: int = 0
    """The place in its campaign of the ad that is credited."""
    other_product: bool = False
    """Whether the buyer chose the product of the next ad instead."""
    late_by: int = 0
    """The age that the day must have before reports include it."""


@lru_cache(maxsize=4096)
def conversions(store: Store, day: date) -> Mapping[tuple[str, int], Sequence[Conversion]]:
    """The conversions of a day in the store's time zone, by ad product and campaign index."""
    found: defaultdict[tuple[str, int], list[Conversion]] = defaultdict(list)
    days = each_day(day - timedelta(1), day + timedelta(1))
    orders = (order for each in days for order in placed_on(store, each))
    todays = (order for order in orders if store.marketplace.day(order.purchased_at) == day)
    for line in (line for order in todays for line in order.shipped_lines):
        source, late, *_ = seeded_numbers(line.id, "attribution")
        if not (product := _SOURCES[source % len(_SOURCES)]):
            continue
        index, place = advertiser_of(product, line.product.rank)
        credited = found[product, index]
        # The kinds take turns, so that a campaign with eight orders a day has every kind on every day.
        turn = (len(credited) + day.toordinal() + index) % 8
        slowest = frozenset({Window.CLICK_30 if product == "SP" else Window.CLICK_OR_VIEW_14})
        windows = {2: _FIRST_WEEK, 3: _SECOND_WEEK, 7: slowest}.get(turn, _SAME_DAY)
        other = turn % 4 == 1
        late_by = _LATE_AGES[late % len(_LATE_AGES)] if windows == _FIRST_WEEK else 0
        ad = (place - other) % ADS_PER_CAMPAIGN
        credited.append(Conversion(line.quantity, line.goods.net, windows, ad, other, late_by))
    return dict(found)

"""The value of each metric, which follows from its name. Both reporting APIs build their names from the same words."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import cache

from ..figures import Activity, Window

Amount = int | Decimal
Credited = Sequence[tuple[Activity, Window]]
"""What one row of a report adds up, each with its attribution window."""

_TRAFFIC: dict[str, Callable[[Activity], Amount]] = {
    "impressions": lambda row: row.impressions,
    **dict.fromkeys(("clicks", "grossClicks"), lambda row: row.clicks),
    **dict.fromkeys(("cost", "spend", "totalCost"), lambda row: row.cost),
    **dict.fromkeys(("impressionsViews", "viewableImpressions"), lambda row: row.impressions * 7 // 10),
    **dict.fromkeys(("cumulativeReach", "userReach", "householdReach"), lambda row: row.impressions // 3),
    "topOfSearchImpressions": lambda row: row.impressions // 8,
}
# The shop sells no books, shows no videos, collects no leads, and has had its invalid traffic removed.
_NONE = re.compile("kindle|borrows|video|lead|linkouts|invalid")
_EVENTS_PER_PURCHASE = {"detailpageview": 5, "addtocart": 2}

# For each ratio, its names, what is divided by what, and the factor: 100 for a percentage.
_RATIOS = {
    "clickThroughRate ctr": ("clicks", "impressions", 100),
    "viewClickThroughRate vctr": ("clicks", "viewableImpressions", 100),
    "viewabilityRate viewableDistribution": ("viewableImpressions", "impressions", 100),
    "topOfSearchImpressionShare": ("topOfSearchImpressions", "impressions", 100),
    "video5SecondViewRate": ("video5SecondViews", "impressions", 100),
    "invalidClickRate": ("invalidClicks", "clicks", 100),
    "invalidImpressionRate": ("invalidImpressions", "impressions", 100),
    "addToCartRate": ("addToCart", "impressions", 100),
    "brandedSearchRate": ("brandedSearches", "impressions", 100),
    "newToBrandAddToCartRate": ("newToBrandAddToCart", "impressions", 100),
    "newToBrandDetailPageViewRate": ("newToBrandDetailPageViews", "impressions", 100),
    "newToBrandPurchasesRate": ("newToBrandPurchases", "clicks", 100),
    "newToBrandPurchasesPercentage percentOfPurchasesNewToBrand": ("newToBrandPurchases", "purchases", 100),
    "newToBrandSalesPercentage percentOfSalesNewToBrand": ("newToBrandSales", "sales", 100),
    "newToBrandUnitsSoldPercentage": ("newToBrandUnitsSold", "unitsSold", 100),
    "acosClicks": ("cost", "salesClicks", 100),
    "roasClicks roasFromClicks": ("salesClicks", "cost", 1),
    "roas longTermROAS longTermRoas": ("sales", "cost", 1),
    "costPerClick cpc": ("cost", "clicks", 1),
    "eCPAddToCart": ("cost", "addToCart", 1),
    "eCPBrandSearch": ("cost", "brandedSearches", 1),
    "newToBrandECPDetailPageView costPerNewToBrandDetailPageView": ("cost", "newToBrandDetailPageViews", 1),
    "impressionsFrequencyAverage averageUserImpressionFrequency averageHouseholdImpressionFrequency": (
        "impressions",
        "userReach",
        1,
    ),
}
RATIOS = {name: ratio for names, ratio in _RATIOS.items() for name in names.split()}


def metric(name: str, rows: Credited) -> Amount | None:
    """`name` has no suffix such as 7d. A ratio is None where it would divide by zero."""
    if name in RATIOS:
        above, below, factor = RATIOS[name]
        divisor = metric(below, rows)
        return round(Decimal(metric(above, rows) or 0) * factor / divisor, 4) if divisor else None
    read = _reader(name)
    return sum(read(row, window) for row, window in rows)


@cache
def _reader(name: str) -> Callable[[Activity, Window], Amount]:
    words = name.lower()
    if traffic := _TRAFFIC.get(name):
        return lambda row, _: traffic(row)
    if _NONE.search(words):
        return lambda row, _: row.store.money(0) if "royalt" in words else 0
    by_click, by_view = "clicks" in words, bool(re.search("(from|cart|searches|view)views", words))
    same, other = bool(re.search("samesku|promoted", words)), bool(re.search("othersku|halo", words))
    events = next((count for word, count in _EVENTS_PER_PURCHASE.items() if word in words), 1)

    def read(row: Activity, window: Window) -> Amount:
        click = Window.CLICK_14 if window is Window.CLICK_OR_VIEW_14 else window
        credited = [
            each
            for each in row.conversions
            if (click if by_click else window) in each.windows
            and not (by_view and click in each.windows)
            and not (same if each.other_product else other)
            # Here, whoever buys a single unit is new to the brand.
            and not ("newtobrand" in words and each.units > 1)
        ]
        if "sales" in words:
            return row.store.money(sum(each.sales for each in credited))
        return sum(each.units for each in credited) if "units" in words else events * len(credited)

    return read

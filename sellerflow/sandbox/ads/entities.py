"""Advertising profiles, their campaigns, and the parts of a campaign (ad groups, ads, keywords and so on)."""

from dataclasses import dataclass
from functools import lru_cache

from ..trade.goods import OVER_ADVERTISED, Product, ranked, usual_sales
from ..trade.stores import Store
from ..world import GOODS, MARKETPLACES, Marketplace, seeded_numbers

PRODUCTS = ("SP", "SB", "SD")
ADS_PER_CAMPAIGN = 3
# What a campaign spends, as a share of the usual sales of the products that it advertises.
_SPEND = {"SP": 0.085, "SB": 0.025, "SD": 0.025, "DSP": 0.025}
_OVERSPEND = 0.6
# Sponsored Display starts with the second three best sellers, which are those that sell out.
_FIRST_TRIO = {"SD": 1}
_TRIOS = 17
_FEWEST_CLICKS = 12


@dataclass
class Profile:
    profile_id: str
    account: str
    marketplace: str
    type: str
    seller_id: str
    read_only: bool = False
    sub_type: str | None = None

    @property
    def store(self) -> Marketplace:
        return MARKETPLACES[self.marketplace]


@dataclass(frozen=True)
class Campaign:
    id: int
    name: str
    goods: str
    advertised: tuple[Product, ...]
    ad_percents: tuple[int, ...]
    """The share of its traffic that each advertised product gets."""
    always_on: bool
    clicks: int
    """The clicks on an ordinary day."""
    bid: int
    """In the currency's smallest unit, as is the budget."""
    budget: int


@dataclass(frozen=True)
class Part:
    """What one row of a report is about: a campaign, or a share of one."""

    campaign: Campaign
    index: int
    percent: int
    ad_group_id: int
    ad_group_name: str
    ad_id: int
    asin: str
    sku: str
    target_id: int
    keyword: str
    match_type: str
    search_term: str
    placement: str
    purchased_asin: str


@dataclass(frozen=True)
class Grain:
    products: tuple[str, ...]
    percents: tuple[int, ...] | None
    """Each part's share of its campaign, or None where the parts are its ads.

    As at Amazon, the shares of a detailed report may sum to less than 100.
    """


# From the coarsest to the finest.
GRAINS = {
    "campaigns": Grain(PRODUCTS, (100,)),
    "ad_groups": Grain(PRODUCTS, (60, 40)),
    "products": Grain(PRODUCTS, None),
    "targeting": Grain(PRODUCTS, (38, 39, 20)),
    "placements": Grain(("SP", "SB"), (50, 30, 20)),
    "search_terms": Grain(("SP", "SB"), (30, 32, 18, 5)),
    "purchased_products": Grain(PRODUCTS, None),
}

_STRATEGIES = ("Auto", "Exact, top sellers", 'Brand "defence"', "Rivals | broad", "Été – promo 20%")  # noqa: RUF001
_PLACEMENTS = ("Top of Search on-Amazon", "Detail Page on-Amazon", "Other on-Amazon")
_MATCH_TYPES = ("EXACT", "PHRASE", "BROAD")


def _id(number: int, long: bool) -> int:
    """An id of 15 digits or, if `long`, an odd one of 18 digits, which a float cannot hold exactly."""
    return (10**17 + number % (8 * 10**17)) | 1 if long else 10**14 + number % (4 * 10**14)


def advertiser_of(product: str, rank: int) -> tuple[int, int]:
    """The index of the first campaign that advertises the product of this rank, and the ad's place in it."""
    trio, place = divmod(rank, ADS_PER_CAMPAIGN)
    return (trio - _FIRST_TRIO.get(product, 0)) % _TRIOS, place


def _usual_spend(store: Store, product: str, advertised: Product) -> float:
    """At least the smallest unit, so that a shop with no orders still has shares to divide."""
    share = _OVERSPEND if (product, advertised.rank) == ("SP", OVER_ADVERTISED) else _SPEND[product]
    return 1 + usual_sales(store, advertised) * share


@lru_cache(maxsize=8192)
def make_campaign(store: Store, profile_id: str, product: str, index: int) -> Campaign:
    number, _, strategy, _, cents, *_ = seeded_numbers(store.seed, profile_id, product, index)
    trio, goods = (index + _FIRST_TRIO.get(product, 0)) % _TRIOS, ranked(store.seed)
    advertised = tuple(
        goods[(trio * ADS_PER_CAMPAIGN + each) % len(goods)] for each in range(ADS_PER_CAMPAIGN)
    )
    spends = [_usual_spend(store, product, each) for each in advertised]
    spend, whole = sum(spends), int(1 / store.marketplace.money(1))
    # One campaign in three has a budget so close to its usual cost that it runs out on busy days.
    budget = max(1, round(spend / whole)) * whole
    if trio % 3 == 1:
        spend = budget
    else:
        budget = 3 * budget + store.cents(200) // whole * whole
    clicks = max(_FEWEST_CLICKS, round(spend / store.cents(30 + cents % 60)))
    _, name = GOODS[advertised[0].index % len(GOODS)]
    return Campaign(
        id=_id(number, long=index % 3 == 0),
        name=f"{product} {index + 1} | {name} | {_STRATEGIES[strategy % len(_STRATEGIES)]}",
        goods=name,
        advertised=advertised,
        ad_percents=tuple(int(99 * each / sum(spends)) for each in spends),
        always_on=index == 0,
        clicks=clicks,
        # A click costs 85% of the bid on average.
        bid=max(2, round(spend / clicks / 0.85)),
        budget=budget,
    )


@lru_cache(maxsize=8192)
def parts(campaign: Campaign, grain: str) -> tuple[Part, ...]:
    percents = GRAINS[grain].percents or campaign.ad_percents
    return tuple(_part(campaign, index, percent) for index, percent in enumerate(percents))


def _part(campaign: Campaign, index: int, percent: int) -> Part:
    group = index % 2
    advertised, purchased = (campaign.advertised[each % ADS_PER_CAMPAIGN] for each in (index, index + 1))
    # The fourth search term shares the second's keyword, so a keyword alone is not a key.
    target = 1 if index == 3 else index
    keyword = ("{}", "best {}", "{} gift")[target].format(campaign.goods.lower())
    return Part(
        campaign=campaign,
        index=index,
        percent=percent,
        ad_group_id=_id(seeded_numbers(campaign.id, "group", group)[0], long=group == 1),
        ad_group_name=f"{campaign.goods} | {('Core', 'Discovery')[group]}",
        ad_id=_id(seeded_numbers(campaign.id, "ad", index)[0], long=index == 1),
        asin=advertised.asin,
        sku=advertised.sku,
        target_id=_id(seeded_numbers(campaign.id, "target", target)[0], long=target == 2),
        keyword=keyword,
        match_type=_MATCH_TYPES[target],
        search_term="*" if index == 3 else keyword + ("", " set", " ideas")[index],
        placement=_PLACEMENTS[target],
        purchased_asin=purchased.asin,
    )

"""Advertising profiles, their campaigns, and the parts of a campaign (ad groups, ads, keywords and so on)."""

from dataclasses import dataclass
from functools import lru_cache

from ..world import GOODS, MARKETPLACES, Marketplace, seeded_numbers

PRODUCTS = ("SP", "SB", "SD")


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
    always_on: bool
    clicks: int
    """The clicks on an ordinary day."""
    bid: int
    """In the currency's smallest unit, as are the price and the budget."""
    price: int
    budget: int


@dataclass(frozen=True)
class Part:
    """What one row of a report is about: a campaign, or a share of one."""

    campaign: Campaign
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
    percents: tuple[int, ...]
    """Each part's share of its campaign. As at Amazon, the shares of a detailed report may sum to less than 100."""


# From the coarsest to the finest.
GRAINS = {
    "campaigns": Grain(PRODUCTS, (100,)),
    "ad_groups": Grain(PRODUCTS, (60, 40)),
    "products": Grain(PRODUCTS, (40, 37, 18)),
    "targeting": Grain(PRODUCTS, (38, 39, 20)),
    "placements": Grain(("SP", "SB"), (50, 30, 20)),
    "search_terms": Grain(("SP", "SB"), (30, 32, 18, 5)),
    "purchased_products": Grain(PRODUCTS, (45, 30)),
}

_STRATEGIES = ("Auto", "Exact, top sellers", 'Brand "defence"', "Rivals | broad", "Été – promo 20%")  # noqa: RUF001
_PLACEMENTS = ("Top of Search on-Amazon", "Detail Page on-Amazon", "Other on-Amazon")
_MATCH_TYPES = ("EXACT", "PHRASE", "BROAD")


def _id(number: int, long: bool) -> int:
    """An id of 15 digits or, if `long`, an odd one of 18 digits, which a float cannot hold exactly."""
    return (10**17 + number % (8 * 10**17)) | 1 if long else 10**14 + number % (4 * 10**14)


def _asin(number: int) -> str:
    return f"B0{number % 16**8:08X}"


@lru_cache(maxsize=8192)
def make_campaign(seed: int, profile_id: str, units_per_dollar: int, product: str, index: int) -> Campaign:
    number, _, strategy, clicks, bid, price, *_ = seeded_numbers(seed, profile_id, product, index)
    _, goods = GOODS[(int(profile_id) + index) % len(GOODS)]
    clicks = 30 + clicks % (160 if product == "SP" else 60)
    bid = (35 + bid % 90) * units_per_dollar // 100
    return Campaign(
        id=_id(number, long=index % 3 == 0),
        name=f"{product} {index + 1} | {goods} | {_STRATEGIES[strategy % len(_STRATEGIES)]}",
        goods=goods,
        always_on=index == 0,
        clicks=clicks,
        bid=bid,
        price=(18 + price % 40) * units_per_dollar - 1,
        budget=(2 * clicks * bid // 1000 + 1) * 1000,
    )


@lru_cache(maxsize=8192)
def parts(campaign: Campaign, grain: str) -> tuple[Part, ...]:
    return tuple(_part(campaign, index, percent) for index, percent in enumerate(GRAINS[grain].percents))


def _part(campaign: Campaign, index: int, percent: int) -> Part:
    group = index % 2
    ad, asin, purchased, *_ = seeded_numbers(campaign.id, "ad", index)
    # The fourth search term shares the second's keyword, so a keyword alone is not a key.
    target = 1 if index == 3 else index
    keyword = ("{}", "best {}", "{} gift")[target].format(campaign.goods.lower())
    return Part(
        campaign=campaign,
        percent=percent,
        ad_group_id=_id(seeded_numbers(campaign.id, "group", group)[0], long=group == 1),
        ad_group_name=f"{campaign.goods} | {('Core', 'Discovery')[group]}",
        ad_id=_id(ad, long=index == 1),
        asin=_asin(asin),
        sku=f"SKU-{asin % 10**6:06}",
        target_id=_id(seeded_numbers(campaign.id, "target", target)[0], long=target == 2),
        keyword=keyword,
        match_type=_MATCH_TYPES[target],
        search_term="*" if index == 3 else keyword + ("", " set", " ideas")[index],
        placement=_PLACEMENTS[target],
        purchased_asin=_asin(purchased),
    )

"""The fields that a v1 report may ask for, and what each holds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import product
from operator import attrgetter
from typing import Any, NamedTuple

from ...world import SHOP_NAME
from ..entities import GRAINS, Profile
from ..figures import Activity
from .accounts import entity_id

PRODUCT = "adProduct.value"
PRODUCT_NAMES = {
    "SP": "Sponsored Products",
    "SB": "Sponsored Brands",
    "SD": "Sponsored Display",
    "DSP": "Amazon DSP",
}


class RowInput(NamedTuple):
    """What one row is made from."""

    account_id: str
    profile: Profile
    product: str
    activity: Activity


@dataclass(frozen=True)
class Field:
    read: Callable[[RowInput], Any]
    requires: tuple[str, ...] = ()
    grain: str = "campaigns"
    missing_for: tuple[str, ...] = ()

    def value(self, row: RowInput) -> Any:
        return None if row.product in self.missing_for else self.read(row)


def _part(name: str) -> Callable[[RowInput], str]:
    read = attrgetter(f"activity.part.{name}")
    return lambda row: str(read(row))


_CURRENCY = ("budgetCurrency.value",)
_ACCOUNT = ("advertiserAccount.id",)
_CAMPAIGN = ("campaign.id",)
_GROUP = ("adGroup.id",)
_ADVERTISED_IN = ("advertisedProductMarketplace.value",)
_CONVERTED = ("convertedProduct.id",)
_CONVERTED_IN = ("convertedProductMarketplace.value",)
_country = attrgetter("profile.marketplace")
_currency = attrgetter("activity.store.currency")

DIMENSIONS = {
    "date.value": Field(lambda row: row.activity.day.isoformat()),
    "timeZone.value": Field(attrgetter("activity.store.timezone")),
    "budgetCurrency.value": Field(_currency),
    PRODUCT: Field(lambda row: PRODUCT_NAMES[row.product]),
    "advertiserAccount.id": Field(attrgetter("account_id")),
    "advertiserAccount.name": Field(lambda _: SHOP_NAME, _ACCOUNT),
    "advertiserAccount.timeZone": Field(attrgetter("activity.store.timezone"), _ACCOUNT),
    "advertiserAccount.entityId": Field(lambda row: entity_id(row.profile), _ACCOUNT),
    "campaign.id": Field(_part("campaign.id")),
    "campaign.name": Field(_part("campaign.name"), _CAMPAIGN),
    "campaign.country": Field(_country, _CAMPAIGN),
    "campaign.currencyCode": Field(_currency, _CAMPAIGN),
    "campaign.deliveryStatus": Field(lambda _: "ENABLED", _CAMPAIGN),
    "campaign.costType": Field(lambda _: "CPC", _CAMPAIGN, missing_for=("SP",)),
    "campaign.budgetType": Field(lambda _: "DAILY_BUDGET", _CAMPAIGN, missing_for=("SD",)),
    "campaign.budgetAmount": Field(
        lambda row: row.activity.store.money(row.activity.part.campaign.budget),
        _CURRENCY + _CAMPAIGN,
    ),
    "campaign.ruleAmount": Field(lambda _: None, _CAMPAIGN),
    "adGroup.id": Field(_part("ad_group_id"), (), "ad_groups"),
    "adGroup.name": Field(_part("ad_group_name"), _GROUP, "ad_groups"),
    "adGroup.deliveryStatus": Field(lambda _: "ENABLED", _GROUP, "ad_groups"),
    "adGroup.endDate": Field(lambda _: None, _GROUP, "ad_groups"),
    "ad.id": Field(_part("ad_id"), (), "products"),
    "advertisedProduct.id": Field(_part("asin"), _ADVERTISED_IN, "products", ("SB",)),
    "advertisedProductSku.value": Field(_part("sku"), _ADVERTISED_IN, "products", ("SB",)),
    "advertisedProductMarketplace.value": Field(_country, (), "products", ("SB",)),
    "adGroupTarget.id": Field(_part("target_id"), (), "targeting"),
    "targeting.value": Field(_part("keyword"), (), "targeting"),
    "targetingMatchType.value": Field(_part("match_type"), (), "targeting", ("SD",)),
    "matchedTarget.value": Field(_part("purchased_asin"), (), "targeting", ("SP", "SB")),
    "searchTerm.value": Field(_part("search_term"), (), "search_terms"),
    "placementClassification.value": Field(_part("placement"), (), "placements"),
    "convertedProduct.id": Field(_part("purchased_asin"), _CONVERTED_IN, "purchased_products"),
    "convertedProduct.parentProductId": Field(_part("purchased_asin"), _CONVERTED, "purchased_products"),
    "convertedProduct.name": Field(_part("campaign.goods"), _CONVERTED, "purchased_products"),
    **{
        f"convertedProduct.{name}": Field(lambda _: "Kitchen", _CONVERTED, "purchased_products")
        for name in ("productGroup", "category", "subcategory")
    },
    "convertedProductMarketplace.value": Field(_country, (), "purchased_products"),
}
_SOURCES, _PRODUCTS = ("", "FromClicks", "FromViews"), ("", "Promoted", "Halo")


def _every_form(names: str) -> list[str]:
    return ["".join(words) for words in product(names.split(), _SOURCES, _PRODUCTS)]


_PLAIN = [
    *_every_form(
        "purchases unitsSold addToCart addToList detailPageViews newToBrandPurchases newToBrandAddToCart"
    ),
    *_every_form("newToBrandDetailPageViews newToBrandUnitsSold kindleEditionNormalizedPagesRead"),
    *_every_form("kindleUnlimitedQualifiedBorrows"),
    *(f"brandedSearches{source}" for source in _SOURCES),
    *("impressions", "viewableImpressions", "clicks", "grossClicks", "invalidClicks", "invalidImpressions"),
    *("ctr", "vctr", "viewableDistribution", "invalidClickRate", "invalidImpressionRate", "addToCartRate"),
    *(
        "brandedSearchRate",
        "newToBrandAddToCartRate",
        "newToBrandDetailPageViewRate",
        "userReach",
        "householdReach",
    ),
    *(
        "averageUserImpressionFrequency",
        "averageHouseholdImpressionFrequency",
        "roas",
        "roasFromClicks",
        "longTermRoas",
    ),
]
_IN_CURRENCY = [
    *_every_form(
        "sales newToBrandSales estimatedKindleEditionNormalizedRoyalties estimatedKindleUnlimitedRoyalties"
    ),
    *("totalCost", "cpc", "longTermSales", "costPerNewToBrandDetailPageView"),
    *("percentOfPurchasesNewToBrand", "percentOfSalesNewToBrand"),
]
METRICS = {f"metric.{name}": _CURRENCY if name in _IN_CURRENCY else () for name in _PLAIN + _IN_CURRENCY}
REQUIRES = {name: field.requires for name, field in DIMENSIONS.items()} | METRICS
"""Every field, and the fields that a request for it must also have."""
LEVELS_OF_DETAIL = DIMENSIONS.keys() - {"date.value", "timeZone.value", "budgetCurrency.value"}


def grain(fields: Collection[str]) -> str:
    """v1 has no report types, so the finest field decides which of the seven reports this is."""
    return max((DIMENSIONS[name].grain for name in fields if name in DIMENSIONS), key=list(GRAINS).index)

"""The reports that can be pulled. Each is a row of data, and the same code requests and loads them all."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple


class Figures(NamedTuple):
    cost: Decimal = Decimal()
    sales: Decimal = Decimal()


@dataclass(frozen=True)
class V3Type:
    id: str
    group_by: tuple[str, ...]
    retention_days: int
    columns: Mapping[str, str]
    """Our column to Amazon's. `{days}` stands for the attribution window of the profile."""
    max_days: int = 31


@dataclass(frozen=True)
class ReportType:
    name: str
    table: str
    """In the schema `raw`."""
    keys: tuple[str, ...]
    """With the profile, product and date, these identify a row. Rows that share them are added up."""
    labels: tuple[str, ...]
    v3: Mapping[str, V3Type]
    """By ad product. A product that is absent has no such report, on v1 either."""
    metrics: tuple[str, ...] = ("impressions", "clicks", "cost", "purchases", "sales", "units")
    budget: tuple[str, ...] = ()
    """The columns of the campaign's budget, in the one report that has it."""

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of a downloaded row."""
        return ("date", "currency", *self.keys, *self.labels, *self.metrics, *self.budget)

    @property
    def numbers(self) -> set[str]:
        """The columns that may hold a decimal number."""
        return {*self.metrics, "budget"}

    @property
    def main_metric(self) -> str:
        """An empty report is suspect if it covers stored rows in which this column is above zero."""
        return "cost" if "cost" in self.metrics else "sales"


V1_FIELDS = {
    "date": "date.value",
    "currency": "budgetCurrency.value",
    "campaign_id": "campaign.id",
    "campaign_name": "campaign.name",
    "ad_group_id": "adGroup.id",
    "ad_group_name": "adGroup.name",
    "ad_id": "ad.id",
    "asin": "advertisedProduct.id",
    "sku": "advertisedProductSku.value",
    "target_id": "adGroupTarget.id",
    "target": "targeting.value",
    "match_type": "targetingMatchType.value",
    "search_term": "searchTerm.value",
    "placement": "placementClassification.value",
    "purchased_asin": "convertedProduct.id",
    "impressions": "metric.impressions",
    "clicks": "metric.clicks",
    "cost": "metric.totalCost",
    "purchases": "metric.purchases",
    "sales": "metric.sales",
    "units": "metric.unitsSold",
    "budget": "campaign.budgetAmount",
    "budget_type": "campaign.budgetType",
}
"""Our column to v1's field, which is the same in every report and product."""

V1_COMPANIONS = {
    "asin": "advertisedProductMarketplace.value",
    "purchased_asin": "convertedProductMarketplace.value",
}
"""By our column, a further field that v1 requires in any request for it."""

_DAY = {"date": "date", "campaign_id": "campaignId"}
_TRAFFIC = _DAY | {
    "currency": "campaignBudgetCurrencyCode",
    "campaign_name": "campaignName",
    "impressions": "impressions",
    "clicks": "clicks",
    "cost": "cost",
}
_SP_SALES = {"purchases": "purchases{days}d", "sales": "sales{days}d", "units": "unitsSoldClicks{days}d"}
_SP = _TRAFFIC | _SP_SALES
_SB = _SD = _TRAFFIC | {"purchases": "purchases", "sales": "sales", "units": "unitsSold"}
_BUDGET = {"budget": "campaignBudgetAmount"}
_TYPED_BUDGET = _BUDGET | {"budget_type": "campaignBudgetType"}
_GROUP = {"ad_group_id": "adGroupId", "ad_group_name": "adGroupName"}
_AD = _GROUP | {"ad_id": "adId"}
_KEYWORD = _GROUP | {"target_id": "keywordId", "match_type": "matchType"}
_TARGET = _GROUP | {"target_id": "targetingId", "target": "targetingText"}
_TERM = _KEYWORD | {"search_term": "searchTerm"}
_PLACEMENT = {"placement": "placementClassification"}
_PURCHASE = _DAY | _GROUP | {"purchased_asin": "purchasedAsin"}
_SB_PURCHASE = _PURCHASE | {"purchases": "orders14d", "sales": "sales14d", "units": "unitsSold14d"}
_SD_PURCHASE = _PURCHASE | {
    "purchased_asin": "asinBrandHalo",
    "purchases": "conversionsBrandHalo",
    "sales": "salesBrandHalo",
    "units": "unitsSoldBrandHalo",
}

# fmt: off
REPORTS = {report.name: report for report in (
    ReportType(
        "campaigns", "ad_spend_daily",
        keys=("campaign_id",),
        labels=("campaign_name",),
        budget=("budget", "budget_type"),
        v3={
            "SP": V3Type("spCampaigns", ("campaign",), 95, _SP | _TYPED_BUDGET),
            "SB": V3Type("sbCampaigns", ("campaign",), 60, _SB | _TYPED_BUDGET),
            "SD": V3Type("sdCampaigns", ("campaign",), 65, _SD | _BUDGET),
        },
    ),
    ReportType(
        "ad_groups", "ad_groups_daily",
        keys=("campaign_id", "ad_group_id"),
        labels=("campaign_name", "ad_group_name"),
        v3={
            "SP": V3Type("spCampaigns", ("campaign", "adGroup"), 95, _SP | _GROUP),
            "SB": V3Type("sbAdGroup", ("adGroup",), 60, _SB | _GROUP),
            "SD": V3Type("sdAdGroup", ("adGroup",), 65, _SD | _GROUP),
        },
    ),
    ReportType(
        "products", "ad_products_daily",
        keys=("campaign_id", "ad_group_id", "ad_id", "asin", "sku"),
        labels=("campaign_name", "ad_group_name"),
        v3={
            "SP": V3Type("spAdvertisedProduct", ("advertiser",), 95,
                         _SP | _AD | {"asin": "advertisedAsin", "sku": "advertisedSku"}),
            "SB": V3Type("sbAds", ("ads",), 60, _SB | _AD),
            "SD": V3Type("sdAdvertisedProduct", ("advertiser",), 65,
                         _SD | _AD | {"asin": "promotedAsin", "sku": "promotedSku"}),
        },
    ),
    ReportType(
        "targeting", "ad_targeting_daily",
        keys=("campaign_id", "ad_group_id", "target_id"),
        labels=("campaign_name", "ad_group_name", "target", "match_type"),
        v3={
            "SP": V3Type("spTargeting", ("targeting",), 95, _SP | _KEYWORD | {"target": "targeting"}),
            "SB": V3Type("sbTargeting", ("targeting",), 60, _SB | _TARGET | {"match_type": "matchType"}),
            "SD": V3Type("sdTargeting", ("targeting",), 65, _SD | _TARGET),
        },
    ),
    ReportType(
        "search_terms", "ad_search_terms_daily",
        keys=("campaign_id", "ad_group_id", "target_id", "search_term"),
        labels=("campaign_name", "ad_group_name", "target", "match_type"),
        v3={
            "SP": V3Type("spSearchTerm", ("searchTerm",), 65, _SP | _TERM | {"target": "targeting"}),
            "SB": V3Type("sbSearchTerm", ("searchTerm",), 60, _SB | _TERM | {"target": "keywordText"}),
        },
    ),
    ReportType(
        "placements", "ad_placements_daily",
        keys=("campaign_id", "placement"),
        labels=("campaign_name",),
        v3={
            "SP": V3Type("spCampaigns", ("campaign", "campaignPlacement"), 95, _SP | _PLACEMENT),
            "SB": V3Type("sbCampaignPlacement", ("campaignPlacement",), 60, _SB | _PLACEMENT),
        },
    ),
    ReportType(
        "purchased_products", "ad_purchased_products_daily",
        keys=("campaign_id", "ad_group_id", "purchased_asin"),
        labels=("ad_group_name",),
        metrics=("purchases", "sales", "units"),
        v3={
            "SP": V3Type("spPurchasedProduct", ("asin",), 95, _PURCHASE | _SP_SALES),
            "SB": V3Type("sbPurchasedProduct", ("purchasedAsin",), 731, _SB_PURCHASE, max_days=731),
            "SD": V3Type("sdPurchasedProduct", ("asin",), 65, _SD_PURCHASE),
        },
    ),
)}
# fmt: on

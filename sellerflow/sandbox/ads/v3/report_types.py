"""Reporting v3's report types, and what each column holds."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter

from ..figures import Activity, Window

AD_PRODUCTS = {"SPONSORED_PRODUCTS": "SP", "SPONSORED_BRANDS": "SB", "SPONSORED_DISPLAY": "SD"}


class ReportType:
    def __init__(
        self, id: str, group_by: str, grain: str, kept: int, columns: str, filters: str = "", span: int = 31
    ) -> None:
        """`group_by`, `columns` and `filters` are names with spaces between them. `kept` and `span` are days."""
        self.id, self.product, self.grain = id, id[:2].upper(), grain
        self.retention_days, self.range_days = kept, span
        self.group_by, self.filters = frozenset(group_by.split()), tuple(filters.split())
        self.columns = ("date", "startDate", "endDate", "campaignId", *columns.split())


_CLICK_WINDOWS = {"1d": Window.CLICK_1, "7d": Window.CLICK_7, "14d": Window.CLICK_14, "30d": Window.CLICK_30}
_CORE = "campaignName campaignBudgetCurrencyCode impressions clicks cost"
_GROUP = "adGroupId adGroupName"
_SP_SALES = " ".join(f"purchases{days} sales{days} unitsSoldClicks{days}" for days in _CLICK_WINDOWS)
_SP = f"{_CORE} {_SP_SALES}"
_SB_TARGETS = f"{_CORE} purchases purchasesClicks sales salesClicks unitsSold"
_SB_SD = f"{_SB_TARGETS} unitsSoldClicks"
_BUDGET = "campaignStatus campaignBudgetAmount"
_SP_KEYWORD = f"{_SP} {_GROUP} keywordId keyword keywordType matchType targeting"
_SB_KEYWORD = f"{_SB_TARGETS} {_GROUP} keywordId keywordText matchType"
_TARGET = "targetingId targetingExpression targetingText"
_ADVERTISED = "advertisedAsin advertisedSku"
_PROMOTED = "promotedAsin promotedSku"

# fmt: off
REPORT_TYPES = (
    ReportType("spCampaigns", "campaign", "campaigns", 95,
               f"{_SP} {_BUDGET} campaignBudgetType", "campaignStatus"),
    ReportType("spCampaigns", "campaign adGroup", "ad_groups", 95, f"{_SP} {_GROUP} adStatus"),
    ReportType("spCampaigns", "campaign campaignPlacement", "placements", 95, f"{_SP} placementClassification"),
    ReportType("spAdvertisedProduct", "advertiser", "products", 95,
               f"{_SP} {_GROUP} adId {_ADVERTISED} portfolioId campaignStatus"),
    ReportType("spTargeting", "targeting", "targeting", 95,
               f"{_SP_KEYWORD} keywordBid adKeywordStatus", "keywordType"),
    ReportType("spSearchTerm", "searchTerm", "search_terms", 65, f"{_SP_KEYWORD} searchTerm", "keywordType"),
    ReportType("spPurchasedProduct", "asin", "purchased_products", 95,
               f"{_GROUP} {_SP_SALES} keywordId {_ADVERTISED} purchasedAsin salesOtherSku7d"),
    ReportType("sbCampaigns", "campaign", "campaigns", 60,
               f"{_SB_SD} {_BUDGET} costType campaignBudgetType", "campaignStatus"),
    ReportType("sbAdGroup", "adGroup", "ad_groups", 60, f"{_SB_SD} {_GROUP} adStatus"),
    ReportType("sbAds", "ads", "products", 60, f"{_SB_SD} {_GROUP} adId costType"),
    ReportType("sbCampaignPlacement", "campaignPlacement", "placements", 60, f"{_SB_SD} placementClassification"),
    ReportType("sbTargeting", "targeting", "targeting", 60, f"{_SB_KEYWORD} keywordType {_TARGET} targetingType"),
    ReportType("sbSearchTerm", "searchTerm", "search_terms", 60, f"{_SB_KEYWORD} searchTerm"),
    ReportType("sbPurchasedProduct", "purchasedAsin", "purchased_products", 731,
               f"{_GROUP} purchasedAsin attributionType sales14d orders14d unitsSold14d", span=731),
    ReportType("sdCampaigns", "campaign", "campaigns", 65, f"{_SB_SD} {_BUDGET} costType impressionsViews"),
    ReportType("sdAdGroup", "adGroup", "ad_groups", 65, f"{_SB_SD} {_GROUP} bidOptimization"),
    ReportType("sdAdvertisedProduct", "advertiser", "products", 65, f"{_SB_SD} {_GROUP} adId {_PROMOTED}"),
    ReportType("sdTargeting", "targeting", "targeting", 65, f"{_SB_SD} {_GROUP} {_TARGET}"),
    ReportType("sdPurchasedProduct", "asin", "purchased_products", 65,
               f"{_GROUP} {_PROMOTED} asinBrandHalo salesBrandHalo conversionsBrandHalo unitsSoldBrandHalo"),
)
# fmt: on

Reader = Callable[[Activity], object]


def _conversions(window: Window, purchases: str, sales: str, units: str) -> dict[str, Reader]:
    return {
        purchases: partial(Activity.purchases, window=window),
        sales: partial(Activity.sales, window=window),
        units: partial(Activity.units, window=window),
    }


_TRAFFIC: dict[str, Reader] = {name: attrgetter(name) for name in ("impressions", "clicks", "cost")}
_SP_METRICS: dict[str, Reader] = {
    **_TRAFFIC,
    **{
        name: reader
        for days, window in _CLICK_WINDOWS.items()
        for name, reader in _conversions(
            window, f"purchases{days}", f"sales{days}", f"unitsSoldClicks{days}"
        ).items()
    },
    "salesOtherSku7d": partial(Activity.sales, window=Window.CLICK_7),
}
_SB_SD_METRICS: dict[str, Reader] = {
    **_TRAFFIC,
    **_conversions(Window.CLICK_14, "purchasesClicks", "salesClicks", "unitsSoldClicks"),
    **_conversions(Window.CLICK_OR_VIEW_14, "purchases", "sales", "unitsSold"),
    **_conversions(Window.CLICK_OR_VIEW_14, "orders14d", "sales14d", "unitsSold14d"),
    **_conversions(Window.CLICK_OR_VIEW_14, "conversionsBrandHalo", "salesBrandHalo", "unitsSoldBrandHalo"),
    "impressionsViews": lambda row: row.impressions * 7 // 10,
}
METRICS = {"SP": _SP_METRICS, "SB": _SB_SD_METRICS, "SD": _SB_SD_METRICS}

DIMENSIONS: dict[str, Reader] = {
    "date": lambda row: row.day.isoformat(),
    "campaignId": attrgetter("part.campaign.id"),
    "campaignName": attrgetter("part.campaign.name"),
    "campaignBudgetCurrencyCode": attrgetter("store.currency"),
    "campaignBudgetAmount": lambda row: row.store.money(row.part.campaign.budget),
    "campaignBudgetType": lambda _: "DAILY_BUDGET",
    "costType": lambda _: "CPC",
    "portfolioId": lambda _: None,
    "adGroupId": attrgetter("part.ad_group_id"),
    "adGroupName": attrgetter("part.ad_group_name"),
    "adId": attrgetter("part.ad_id"),
    "bidOptimization": lambda _: "CONVERSIONS",
    "keywordBid": lambda row: row.store.money(row.part.campaign.bid),
    "searchTerm": attrgetter("part.search_term"),
    "placementClassification": attrgetter("part.placement"),
    "attributionType": lambda _: "Brand Halo",
    **dict.fromkeys(("campaignStatus", "adStatus", "adKeywordStatus"), lambda _: "ENABLED"),
    **dict.fromkeys(("advertisedAsin", "promotedAsin"), attrgetter("part.asin")),
    **dict.fromkeys(("advertisedSku", "promotedSku"), attrgetter("part.sku")),
    **dict.fromkeys(("purchasedAsin", "asinBrandHalo"), attrgetter("part.purchased_asin")),
    **dict.fromkeys(("keywordId", "targetingId"), attrgetter("part.target_id")),
    **dict.fromkeys(("keywordType", "matchType", "targetingType"), attrgetter("part.match_type")),
    **dict.fromkeys(("keyword", "keywordText"), attrgetter("part.keyword")),
    **dict.fromkeys(("targeting", "targetingExpression", "targetingText"), attrgetter("part.keyword")),
}

"""Reporting v3's report types, and what each column that is no metric holds."""

from collections.abc import Callable
from operator import attrgetter

from ..figures import Activity
from .columns import COLUMNS

AD_PRODUCTS = {"SPONSORED_PRODUCTS": "SP", "SPONSORED_BRANDS": "SB", "SPONSORED_DISPLAY": "SD"}


class ReportType:
    def __init__(
        self, id: str, group_by: str, grain: str, kept: int, filters: str = "", span: int = 31
    ) -> None:
        """`group_by` and `filters` are names with spaces between them. `kept` and `span` are days."""
        self.id, self.product, self.grain = id, id[:2].upper(), grain
        self.retention_days, self.range_days = kept, span
        self.group_by, self.filters = frozenset(group_by.split()), tuple(filters.split())
        names = " ".join(COLUMNS[id].get(group, "") for group in ("", *group_by.split())).split()
        # Amazon documents this column for a combination of groupings too, but refuses it there.
        refused = "topOfSearchImpressionShare" if len(self.group_by) > 1 else None
        self.columns = ("date", "startDate", "endDate", *dict.fromkeys(n for n in names if n != refused))


REPORT_TYPES = (
    ReportType("spCampaigns", "campaign", "campaigns", 95, "campaignStatus"),
    ReportType("spCampaigns", "campaign adGroup", "ad_groups", 95),
    ReportType("spCampaigns", "campaign campaignPlacement", "placements", 95),
    ReportType("spAdvertisedProduct", "advertiser", "products", 95),
    ReportType("spTargeting", "targeting", "targeting", 95, "keywordType"),
    ReportType("spSearchTerm", "searchTerm", "search_terms", 65, "keywordType"),
    ReportType("spPurchasedProduct", "asin", "purchased_products", 95),
    ReportType("sbCampaigns", "campaign", "campaigns", 60, "campaignStatus"),
    ReportType("sbAdGroup", "adGroup", "ad_groups", 60),
    ReportType("sbAds", "ads", "products", 60),
    ReportType("sbCampaignPlacement", "campaignPlacement", "placements", 60),
    ReportType("sbTargeting", "targeting", "targeting", 60),
    ReportType("sbSearchTerm", "searchTerm", "search_terms", 60),
    ReportType("sbPurchasedProduct", "purchasedAsin", "purchased_products", 731, span=731),
    ReportType("sdCampaigns", "campaign", "campaigns", 65),
    ReportType("sdAdGroup", "adGroup", "ad_groups", 65),
    ReportType("sdAdvertisedProduct", "advertiser", "products", 65),
    ReportType("sdTargeting", "targeting", "targeting", 65),
    ReportType("sdPurchasedProduct", "asin", "purchased_products", 65),
)
# Further groupings, whose rows are those of a type above under other columns.
OTHER_GROUPINGS = (
    ReportType("spCampaigns", "adGroup", "ad_groups", 95),
    ReportType("spCampaigns", "campaignPlacement", "placements", 95),
    *(
        ReportType(kind.id, f"{own} matchedTarget", kind.grain, kind.retention_days)
        for kind in REPORT_TYPES
        if "matchedTarget" in COLUMNS[kind.id]
        for own in ("", *kind.group_by)
    ),
)

Reader = Callable[[Activity], object]

DIMENSIONS: dict[str, Reader] = {
    "date": lambda row: row.day.isoformat(),
    "campaignId": attrgetter("part.campaign.id"),
    "campaignName": attrgetter("part.campaign.name"),
    "campaignBudgetCurrencyCode": attrgetter("store.currency"),
    "campaignBudgetAmount": lambda row: row.store.money(row.part.campaign.budget),
    "campaignBudgetType": lambda _: "DAILY_BUDGET",
    "campaignBiddingStrategy": lambda _: "optimizeForSales",
    "productName": attrgetter("part.campaign.goods"),
    "productCategory": lambda _: "Kitchen",
    **dict.fromkeys(("costType", "campaignPriceTypeCode"), lambda _: "CPC"),
    # The shop has no portfolios and no budget rules.
    **dict.fromkeys(("portfolioId", "campaignRuleBasedBudgetAmount"), lambda _: None),
    **dict.fromkeys(("campaignApplicableBudgetRuleId", "campaignApplicableBudgetRuleName"), lambda _: None),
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
    **dict.fromkeys(
        ("purchasedAsin", "asinBrandHalo", "matchedTargetAsin"), attrgetter("part.purchased_asin")
    ),
    **dict.fromkeys(("keywordId", "targetingId"), attrgetter("part.target_id")),
    **dict.fromkeys(("keywordType", "matchType", "targetingType"), attrgetter("part.match_type")),
    **dict.fromkeys(("keyword", "keywordText"), attrgetter("part.keyword")),
    **dict.fromkeys(("targeting", "targetingExpression", "targetingText"), attrgetter("part.keyword")),
}

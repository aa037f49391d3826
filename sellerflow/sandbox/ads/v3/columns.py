"""The columns that each of Reporting v3's report types takes, as names with spaces between them."""


def _each_window(*names: str) -> str:
    return " ".join(f"{name}{days}d" for name in names for days in (1, 7, 14, 30))


def _books_and_lists(suffix: str = "") -> str:
    return f"addToList{suffix} qualifiedBorrows{suffix} royaltyQualifiedBorrows{suffix}"


_CAMPAIGN = "campaignId campaignName campaignBudgetCurrencyCode"
_GROUP = "adGroupId adGroupName"
_BUDGET = "campaignStatus campaignBudgetAmount campaignBudgetType"
_TRAFFIC = "impressions clicks cost"
_KINDLE = "kindleEditionNormalizedPagesRead14d kindleEditionNormalizedPagesRoyalties14d"
_TARGET = "targetingId targetingExpression targetingText"
_TOP = "topOfSearchImpressionShare"

_SP_SALES = f"{_each_window('purchases', 'sales', 'unitsSoldClicks')} {_books_and_lists()} {_KINDLE}"
_SP = f"""{_TRAFFIC} {_SP_SALES} costPerClick clickThroughRate
    {_each_window("purchasesSameSku", "attributedSalesSameSku", "unitsSoldSameSku")}"""
_SP_CAMPAIGN = f"""{_CAMPAIGN} {_BUDGET} campaignRuleBasedBudgetAmount campaignApplicableBudgetRuleId
    campaignApplicableBudgetRuleName"""
_SP_DETAIL = f"""{_SP} {_CAMPAIGN} {_GROUP} {_BUDGET} portfolioId salesOtherSku7d unitsSoldOtherSku7d
    acosClicks7d acosClicks14d roasClicks7d roasClicks14d"""
_SP_KEYWORD = "keywordId keyword keywordType matchType targeting"
_SP_TARGETS = f"{_SP_DETAIL} {_SP_KEYWORD} keywordBid adKeywordStatus"

_SALES = f"""{_CAMPAIGN} {_TRAFFIC} purchases purchasesClicks sales salesClicks unitsSold
    {_books_and_lists()} {_books_and_lists("FromClicks")}"""
_FUNNEL = """addToCart addToCartClicks addToCartRate eCPAddToCart brandedSearches brandedSearchesClicks
    detailPageViews detailPageViewsClicks newToBrandPurchases newToBrandPurchasesClicks
    newToBrandSalesClicks newToBrandUnitsSold newToBrandUnitsSoldClicks"""
_NEW_VIEWS = "newToBrandDetailPageViews newToBrandDetailPageViewRate newToBrandECPDetailPageView"
_VIDEO = """videoFirstQuartileViews videoMidpointViews videoThirdQuartileViews videoCompleteViews videoUnmutes
    viewabilityRate"""
_LONG_TERM = "longTermSales longTermROAS"

_SB = f"{_SALES} {_BUDGET} costType"
_SB_FUNNEL = f"""{_FUNNEL} {_NEW_VIEWS} newToBrandDetailPageViewsClicks newToBrandPurchasesRate purchasesPromoted
    salesPromoted newToBrandSales newToBrandPurchasesPercentage newToBrandSalesPercentage
    newToBrandUnitsSoldPercentage"""
_SB_VIDEO = f"{_VIDEO} video5SecondViews video5SecondViewRate"
_SB_ADS = f"{_SB} {_SB_FUNNEL} {_SB_VIDEO} {_KINDLE} unitsSoldClicks"
_SB_VIEWS = "viewableImpressions viewClickThroughRate"
_SB_KEYWORD = f"{_SB} {_GROUP} keywordId keywordText keywordBid matchType adKeywordStatus"

_SD = f"""{_SALES} {_FUNNEL} {_VIDEO} {_books_and_lists("FromViews")} unitsSoldClicks impressionsViews
    viewClickThroughRate addToCartViews brandedSearchesViews brandedSearchRate eCPBrandSearch purchasesPromotedClicks
    salesPromotedClicks linkOuts leads leadFormOpens"""
_SD_NEW_VIEWS = f"{_NEW_VIEWS} newToBrandDetailPageViewClicks newToBrandDetailPageViewViews"
_SD_REACH = f"{_SD_NEW_VIEWS} cumulativeReach impressionsFrequencyAverage"
_SD_GROUP = f"{_SD} {_GROUP} bidOptimization newToBrandSales"
_PROMOTED = "promotedAsin promotedSku"
_MATCHED = {"matchedTarget": "matchedTargetAsin"}

# For each type, the columns that it always takes, under "", and those that each groupBy adds.
COLUMNS = {
    "spCampaigns": {
        "": f"{_SP} spend campaignBiddingStrategy",
        "campaign": f"{_SP_CAMPAIGN} {_TOP}",
        "adGroup": f"{_GROUP} adStatus",
        "campaignPlacement": f"{_SP_CAMPAIGN} {_TOP} placementClassification",
    },
    "spAdvertisedProduct": {"": f"{_SP_DETAIL} spend adId advertisedAsin advertisedSku"},
    "spTargeting": {"": f"{_SP_TARGETS} {_TOP}"},
    "spSearchTerm": {"": f"{_SP_TARGETS} searchTerm"},
    "spPurchasedProduct": {
        "": f"""{_CAMPAIGN} {_GROUP} {_SP_SALES} {_SP_KEYWORD} portfolioId advertisedAsin advertisedSku purchasedAsin
            {_each_window("purchasesOtherSku", "salesOtherSku", "unitsSoldOtherSku")}"""
    },
    "sbCampaigns": {"": f"{_SB_ADS} {_SB_VIEWS} {_LONG_TERM} {_TOP}"},
    "sbAdGroup": {"": f"{_SB_ADS} {_GROUP} adStatus"},
    "sbAds": {"": f"{_SB_ADS} {_GROUP} adId viewableImpressions"},
    "sbCampaignPlacement": {"": f"{_SB_ADS} {_SB_VIEWS} placementClassification"},
    "sbTargeting": {"": f"{_SB_KEYWORD} {_SB_FUNNEL} {_TARGET} {_TOP} keywordType targetingType"},
    "sbSearchTerm": {"": f"{_SB_KEYWORD} {_SB_VIDEO} {_SB_VIEWS} {_KINDLE} searchTerm"},
    "sbPurchasedProduct": {
        "": f"""{_CAMPAIGN} {_GROUP} {_KINDLE} campaignPriceTypeCode attributionType purchasedAsin productName
            productCategory orders14d ordersClicks14d sales14d salesClicks14d unitsSold14d unitsSoldClicks14d
            newToBrandPurchases14d newToBrandPurchasesPercentage14d newToBrandSales14d newToBrandSalesPercentage14d
            newToBrandUnitsSold14d newToBrandUnitsSoldPercentage14d"""
    },
    "sdCampaigns": {
        "": _SD,
        "campaign": f"{_SD_REACH} {_LONG_TERM} newToBrandSales campaignStatus campaignBudgetAmount costType",
        **_MATCHED,
    },
    "sdAdGroup": {"": f"{_SD_GROUP} cumulativeReach", "adGroup": _SD_REACH, **_MATCHED},
    "sdAdvertisedProduct": {"": f"{_SD_GROUP} {_SD_REACH} {_PROMOTED} adId"},
    "sdTargeting": {
        "": f"{_SD} {_GROUP} {_TARGET} newToBrandSales",
        "targeting": f"{_SD_NEW_VIEWS} adKeywordStatus",
        **_MATCHED,
    },
    "sdPurchasedProduct": {
        "": f"""{_CAMPAIGN} {_GROUP} {_PROMOTED} asinBrandHalo conversionsBrandHalo conversionsBrandHaloClicks
            salesBrandHalo salesBrandHaloClicks unitsSoldBrandHalo unitsSoldBrandHaloClicks
            {_books_and_lists()} {_books_and_lists("FromClicks")} {_books_and_lists("FromViews")}"""
    },
}

"""The sandbox takes the columns that Amazon documents, and gives each a value that fits the others."""

import json
import re
from decimal import Decimal

import pytest

from sellerflow.sandbox.ads.v1.fields import METRICS, REQUIRES
from sellerflow.sandbox.ads.v3.report_types import AD_PRODUCTS, OTHER_GROUPINGS, REPORT_TYPES
from tests.sandbox.ads.test_v1_reports import BASE, V1Caller, on

KINDS = (*REPORT_TYPES, *OTHER_GROUPINGS)
# Airbyte's connector asks for these, which the published lists lack.
UNLISTED = {
    **dict.fromkeys(
        ("sdCampaigns", "sdAdGroup", "sdAdvertisedProduct", "sdTargeting"),
        ("linkOuts", "leads", "leadFormOpens"),
    ),
    "spPurchasedProduct": ("targeting",),
}
TEXT = re.compile(
    r"(Date|Name|Status|Type|Code|Asin|Sku|Text|Term|Strategy|Category|Expression|Classification|Optimization)$"
    r"|^(keyword|targeting|asinBrandHalo)$"
)
DECIMAL = re.compile(
    r"[sS]ales|[rR]oyalt|Rate$|Percentage|Share|Average|Amount|Bid$|[eE]CP|roas|ROAS|acos|^cost|spend"
)
UNSET = re.compile("portfolioId|Rule")


def test_each_type_takes_exactly_amazons_columns(specs):
    listed = json.loads((specs / "ads/v3-columns.json").read_bytes())
    assert {kind.id for kind in KINDS} == listed.keys()
    for kind in KINDS:
        amazon = listed[kind.id]
        extras = [name for group in kind.group_by for name in amazon["groupByExtraColumns"][group]]
        refused = set(amazon.get("documentedButRejectedLive", ()))
        if len(kind.group_by) > 1:
            refused.update(amazon.get("rejectedLiveWhenCampaignIsCombinedWithAnotherGroupBy", ()))
        assert set(kind.columns) == {*amazon["baseColumns"], *extras, *UNLISTED.get(kind.id, ())} - refused, (
            kind.id
        )
        assert (kind.retention_days, kind.range_days) == (amazon["retentionDays"], amazon["maxRangeDays"])
        assert kind.product == AD_PRODUCTS[amazon["adProduct"]]


def summary(caller, kind):
    columns = [name for name in kind.columns if name != "date"]
    request = {"groupBy": list(kind.group_by), "columns": columns, "timeUnit": "SUMMARY", "filters": []}
    return caller.rows(caller.link(reportTypeId=kind.id, **request))


def test_every_column_has_a_value_of_its_type(caller):
    caller.amazon.trade.orders_per_day = 60
    for kind in KINDS:
        rows = summary(caller, kind)
        assert rows and set(UNLISTED.get(kind.id, ())) <= rows[0].keys(), kind.id
        for name in rows[0]:
            found = {type(row[name]) for row in rows if row[name] is not None}
            expected = str if TEXT.search(name) else Decimal if DECIMAL.search(name) else int
            assert found == (set() if UNSET.search(name) else {expected}), (kind.id, name)


def test_a_summary_works_its_ratios_out_from_its_sums_and_parts_add_up(caller):
    caller.amazon.trade.orders_per_day = 20
    kinds = {kind.id: kind for kind in REPORT_TYPES}
    products, display = summary(caller, kinds["spAdvertisedProduct"]), summary(caller, kinds["sdCampaigns"])

    for row in products:
        assert row["costPerClick"] == round(row["cost"] / row["clicks"], 4)
        assert row["acosClicks7d"] == (
            round(100 * row["cost"] / row["sales7d"], 4) if row["sales7d"] else None
        )
        assert row["attributedSalesSameSku7d"] + row["salesOtherSku7d"] == row["sales7d"]
    for row in display:
        assert row["addToCartClicks"] + row["addToCartViews"] == row["addToCart"] >= row["purchases"]
        assert row["newToBrandSales"] <= row["sales"]
    assert any(row["salesOtherSku7d"] for row in products) and any(row["addToCartViews"] for row in display)


def test_a_report_may_end_on_the_day_in_utc_before_the_profile_has_reached_it(caller):
    caller.amazon.ads.add_profile("eu", "US")
    caller.wait(hours=13)
    endpoint = caller.settings()["endpoint"].removesuffix("eu") + "na"
    caller.send = lambda method, path, _, __, **options: caller.http.request(
        method, endpoint + path, headers=caller.headers("US"), **options
    )

    assert [caller.create(end=day).status_code for day in ("2026-09-12", "2026-09-13")] == [200, 400]


@pytest.mark.parametrize(
    ("kind", "group_by", "column"),
    [
        ("spCampaigns", ["campaign"], "linkOuts"),
        ("spCampaigns", ["campaign"], "sales2d"),
        ("spCampaigns", ["adGroup"], "campaignId"),
        ("spCampaigns", ["campaign", "adGroup"], "topOfSearchImpressionShare"),
        ("spPurchasedProduct", ["asin"], "addToListFromClicks"),
        ("sdCampaigns", ["campaign"], "campaignBudgetType"),
    ],
)
def test_a_column_that_amazon_refuses_for_a_type_is_refused(caller, kind, group_by, column):
    answer = caller.create(reportTypeId=kind, groupBy=group_by, columns=["date", column])
    assert answer.status_code == 400 and f"invalid values: ({column})" in answer.json()["detail"]


def test_v1_has_a_field_for_each_v3_column_with_amazons_companions_and_type(specs, caller):
    catalogue = json.loads((specs / "ads/v1-fields-2026-04.json").read_text())
    renamed = {"advertisedProduct.sku", "advertisedProduct.marketplace", "target.value", "target.matchType"}
    named_since_beta = {
        "advertisedProductSku.value",
        "advertisedProductMarketplace.value",
        "adGroupTarget.id",
        "targeting.value",
        "targetingMatchType.value",
    }
    assert REQUIRES.keys() - catalogue.keys() == named_since_beta
    from_v3 = {name for name, field in catalogue.items() if field["v3_name"]}
    assert from_v3 - REQUIRES.keys() == {*renamed, "metric.totalCostConverted"}
    for name in REQUIRES.keys() - named_since_beta:
        assert set(REQUIRES[name]) - named_since_beta == set(catalogue[name]["requires"]), name

    rows = V1Caller(caller).rows(fields=[*BASE, *METRICS], filter=on("campaign.country", "GB"))

    # The catalogue calls this count of units a currency.
    for name in METRICS.keys() - {"metric.newToBrandUnitsSoldFromViews"}:
        found = {type(row[name]) for row in rows if row[name] not in (None, "")}
        assert found == {int if catalogue[name]["type"] == "LONG" else Decimal}, name

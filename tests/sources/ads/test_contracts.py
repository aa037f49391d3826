"""What the client sends, against Amazon's own schemas and lists."""

import json

import jsonschema
import pytest

from sellerflow.amazon.reporting_v3 import AD_PRODUCTS
from sellerflow.sources.ads.reporting.v1 import amazon_fields
from sellerflow.sources.ads.reports import REPORTS


def test_every_v3_report_type_matches_amazons_lists(specs):
    listed = json.loads((specs / "ads/v3-columns.json").read_text())
    for report in REPORTS.values():
        for product, kind in report.v3.items():
            amazon = listed[kind.id]
            allowed = set(amazon["baseColumns"]).union(
                *(amazon["groupByExtraColumns"].get(g, []) for g in kind.group_by)
            )
            assert {
                name.format(days=days) for name in kind.columns.values() for days in (7, 14)
            } <= allowed, kind.id
            assert amazon["adProduct"] == AD_PRODUCTS[product]
            assert kind.retention_days == amazon["retentionDays"]
            assert kind.max_days <= amazon["maxRangeDays"]


@pytest.mark.slow
async def test_every_v3_request_passes_amazons_schema(specs, shop):
    document = json.loads((specs / "ads/reporting-v3.openapi.json").read_text())
    schema = document | {"$ref": "#/components/schemas/CreateAsyncReportRequest"}
    shop.configure(ads={"reports": list(REPORTS)})
    # Only the requests matter here, and a refusal saves loading the reports.
    shop.amazon.faults.add("create_report", "error", status=404)

    await shop.night()

    bodies = [call.body for call in shop.amazon.calls if call.operation == "create_report"]
    assert len(bodies) == sum(len(report.v3) for report in REPORTS.values())
    for body in bodies:
        jsonschema.Draft4Validator(schema).validate(body)


# Amazon renamed these after the published list was taken.
RENAMED_SINCE = {
    "advertisedProductSku.value": "advertisedProduct.sku",
    "advertisedProductMarketplace.value": "advertisedProduct.marketplace",
    "targeting.value": "target.value",
    "targetingMatchType.value": "target.matchType",
}
ADDED_SINCE = {"adGroupTarget.id"}


def test_every_v1_field_is_in_amazons_list_with_its_companions(specs):
    listed = json.loads((specs / "ads/v1-fields-2026-04.json").read_text())
    for report in REPORTS.values():
        fields = {RENAMED_SINCE.get(field, field) for field in amazon_fields(report)} - ADDED_SINCE
        assert fields <= listed.keys(), report.name
        assert {needed for field in fields for needed in listed[field]["requires"]} <= fields, report.name


async def test_every_v1_request_passes_amazons_schema(specs, shop):
    document = json.loads((specs / "ads/reporting-v1-beta.openapi.json").read_text())
    schemas = {
        "advertiser_accounts": "QueryAdvertiserAccountRequest",
        "create_report_v1": "CreateReportRequest",
        "get_report_v1": "RetrieveReportRequest",
    }
    shop.configure(ads={"api": "v1"})

    await shop.night()

    calls = [call for call in shop.amazon.calls if call.operation in schemas]
    assert {call.operation for call in calls} == schemas.keys()
    for call in calls:
        schema = document | {"$ref": f"#/components/schemas/{schemas[call.operation]}"}
        jsonschema.Draft4Validator(schema).validate(call.body)

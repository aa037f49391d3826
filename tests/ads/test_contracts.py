"""What the client sends, against Amazon's own schemas and lists."""

import json

import jsonschema

from sellerflow.ads.reports import REPORTS
from sellerflow.amazon.reporting_v3 import AD_PRODUCTS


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
            assert kind.longest_days <= amazon["maxRangeDays"]


async def test_every_v3_request_passes_amazons_schema(specs, shop):
    document = json.loads((specs / "ads/reporting-v3.openapi.json").read_text())
    schema = document | {"$ref": "#/components/schemas/CreateAsyncReportRequest"}
    shop.configure(ads={"reports": list(REPORTS)})

    await shop.night()

    bodies = [call.body for call in shop.amazon.calls if call.operation == "create_report"]
    assert len(bodies) == sum(len(report.v3) for report in REPORTS.values())
    for body in bodies:
        jsonschema.Draft4Validator(schema).validate(body)

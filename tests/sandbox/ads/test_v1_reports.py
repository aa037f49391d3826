import csv
import io
import json
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal

import httpx
import pytest
from jsonschema import Draft4Validator

PRODUCTS = {"Sponsored Products": "SP", "Sponsored Brands": "SB", "Sponsored Display": "SD"}
COST = "metric.totalCost"
BASE = ["date.value", "adProduct.value", "campaign.id", "campaign.country", "budgetCurrency.value"]
METRICS = [
    f"metric.{each}" for each in ("impressions", "clicks", "totalCost", "purchases", "sales", "unitsSold")
]
GRAINS = {
    "campaigns": ["campaign.name"],
    "ad_groups": ["adGroup.id"],
    "products": ["adGroup.id", "ad.id", "advertisedProduct.id", "advertisedProductMarketplace.value"],
    "targeting": ["adGroup.id", "adGroupTarget.id"],
    "search_terms": ["adGroupTarget.id", "searchTerm.value"],
    "placements": ["placementClassification.value"],
    "purchased_products": ["convertedProduct.id", "convertedProductMarketplace.value"],
}
NON_GLOBAL = {"isGlobalAccountFilter": {"include": [False]}}


def on(field, *values, operator="IN", negated=False):
    return {"on": {"field": field, "comparisonOperator": operator, "not": negated, "values": list(values)}}


SPONSORED = on("adProduct.value", "SPONSORED_PRODUCTS", "SPONSORED_BRANDS", "SPONSORED_DISPLAY")


class V1Caller:
    def __init__(self, caller):
        self.caller, self.amazon, self.ads = caller, caller.amazon, caller.amazon.ads
        self.options = self.ads.v1

    def post(self, path, body, seller="eu", headers=None):
        settings = self.caller.settings(seller)
        headers = {
            "Authorization": "Bearer " + self.caller.token(seller).json()["access_token"],
            "Amazon-Ads-ClientId": settings["client_id"],
            **(headers or {}),
        }
        return self.caller.http.post(f"{settings['endpoint']}/adsApi/v1/{path}", json=body, headers=headers)

    def pages(self, seller="eu", **query):
        pages = [self.post("query/advertiserAccounts", query, seller).json()]
        while token := pages[-1].get("nextToken"):
            pages.append(self.post("query/advertiserAccounts", {**query, "nextToken": token}, seller).json())
        return pages

    def accounts(self, seller="eu", **query):
        return {
            account["advertiserAccountId"]: [each["countryCode"] for each in account["alternateIds"]]
            for page in self.pages(seller, **query)
            for account in page["advertiserAccounts"]
        }

    def create(self, fields=(*BASE, COST), filter=SPONSORED, seller="eu", accounts=None, **changes):
        dates = {"startDate": changes.pop("start", "2026-09-01"), "endDate": changes.pop("end", "2026-09-10")}
        query = {"fields": list(fields)} | ({"filter": filter} if filter else {})
        body = {
            "accessRequestedAccounts": [
                {"advertiserAccountId": id} for id in accounts or self.accounts(seller)
            ],
            "reports": [
                {"format": "GZIP_JSON", "periods": [{"datePeriod": dates}], "query": query, **changes}
            ],
        }
        return self.post("create/reports", body, seller)

    def call_report(self, created, verb="retrieve", seller="eu"):
        return self.post(f"{verb}/reports", {"reportIds": [report_in(created)["reportId"]]}, seller)

    def finished_report(self, **request):
        created = self.create(**request)
        self.caller.wait(seconds=850)
        return report_in(self.call_report(created))

    def rows(self, **request):
        parts = self.finished_report(**request)["completedReportParts"]
        return [row for part in parts for row in self.caller.rows(part["url"])]


def report_in(answer):
    assert answer.status_code == 207, answer.text
    return answer.json()["success"][0]["report"]


@pytest.fixture
def v1(caller):
    return V1Caller(caller)


@pytest.mark.parametrize("start", [date(2026, 9, 2), date(2024, 9, 11)])
@pytest.mark.parametrize("grain", GRAINS)
def test_rows_of_every_country_add_up_to_the_true_totals(v1, grain, start):
    v1.amazon.trade.orders_per_day = 20
    end = start + timedelta(9)
    truth = v1.ads.totals(start, end, grain)
    metrics = [each for each in METRICS if (grain, each) != ("purchased_products", COST)]
    sums = {}
    for row in v1.rows(fields=BASE + GRAINS[grain] + metrics, start=str(start), end=str(end)):
        key = row["campaign.country"], PRODUCTS[row["adProduct.value"]], date.fromisoformat(row["date.value"])
        sums[key] = tuple(
            total + row.get(name, 0) for total, name in zip(sums.get(key, [0] * 6), METRICS, strict=True)
        )
    assert {key[0] for key in sums} == {"GB", "DE", "JP", "AU"}
    assert sums == truth


def test_click_only_sales_equal_those_of_v3(v1, caller):
    link = caller.link(reportTypeId="sbCampaigns", columns=["date", "campaignId", "salesClicks"])
    expected = sum(row["salesClicks"] for row in caller.rows(link))
    only = {"and": {"filters": [on("adProduct.value", "SPONSORED_BRANDS"), on("campaign.country", "GB")]}}
    rows = v1.rows(fields=[*BASE, "metric.salesFromClicks"], filter=only)
    assert sum(row["metric.salesFromClicks"] for row in rows) == expected > 0


def test_rows_have_text_ids_repeated_keys_both_blanks_and_dsp(v1):
    rows = v1.rows(fields=[*BASE, *GRAINS["products"], COST], filter=None)
    assert {type(row["ad.id"]) for row in rows} == {str}
    assert max(Counter((row["date.value"], row["ad.id"]) for row in rows).values()) == 2
    brands = [row for row in rows if row["adProduct.value"] == "Sponsored Brands"]
    assert {row["advertisedProduct.id"] for row in brands} == {None, ""}
    assert len({row["campaign.id"] for row in rows if row["adProduct.value"] == "Amazon DSP"}) == 2


def test_a_negated_filter_and_an_absent_country_leave_rows_out(v1):
    v1.options.absent_countries = {"DE"}
    rows = v1.rows(filter=on("campaign.country", "JP", operator="EQUALS", negated=True))
    assert {row["campaign.country"] for row in rows} == {"GB", "AU"}


@pytest.mark.parametrize("format", ["CSV", "GZIP_JSON", "PARTITIONED_CSV", "PARTITIONED_GZIP_JSON"])
def test_every_format_holds_the_whole_spend_across_its_parts(v1, caller, format):
    v1.options.rows_per_part = 100
    parts = v1.finished_report(format=format)["completedReportParts"]
    rows = []
    for part in parts:
        content = caller.http.get(part["url"]).content
        assert len(content) == part["sizeInBytes"]
        is_csv = format.endswith("CSV")
        rows += (
            csv.DictReader(io.StringIO(content.decode("utf-8-sig"))) if is_csv else caller.rows(part["url"])
        )
    assert len(parts) > 2
    truth = v1.ads.totals(caller.start, caller.end).values()
    assert sum(Decimal(row[COST]) for row in rows) == sum(each.cost for each in truth)


@pytest.mark.parametrize(("unused", "shown"), [("null", None), ("empty", []), ("absent", "absent")])
def test_an_empty_report_has_no_parts_and_unused_lists_follow_the_switch(v1, unused, shown):
    v1.options.unused, v1.ads.queue_time = unused, timedelta(0)
    answer = v1.call_report(v1.create(filter=on("adProduct.value", "Sponsored Products")))
    assert report_in(answer)["status"] == "COMPLETED"
    assert report_in(answer).get("completedReportParts", "absent") == shown
    assert answer.json().get("error", "absent") == shown


def test_a_link_lasts_two_minutes_and_retrieving_signs_another(v1, caller):
    report = v1.finished_report()
    url = report["completedReportParts"][0]["url"]
    caller.wait(seconds=119)
    assert caller.http.get(url).status_code == 200
    caller.wait(seconds=1)
    assert caller.http.get(url).status_code == 403
    v1.ads.edit_file = lambda report, content: b"edited"
    again = report_in(v1.post("retrieve/reports", {"reportIds": [report["reportId"]]}))
    assert caller.http.get(again["completedReportParts"][0]["url"]).content == b"edited"


def test_one_global_account_shows_to_both_sellers_after_an_empty_page(v1):
    assert v1.pages()[0]["advertiserAccounts"] == []
    assert v1.accounts("eu") == v1.accounts("fe")
    assert list(v1.accounts().values()) == [["GB", "DE", "JP", "AU"]]
    assert v1.accounts(**NON_GLOBAL) == {}


def test_a_sellers_own_account_is_closed_to_the_other_seller(v1):
    v1.options.accounts = "per_seller"
    assert list(v1.accounts("fe").values()) == [["JP", "AU"]]
    assert v1.create(accounts=v1.accounts("fe")).json()["code"] == "400026"


def test_a_profile_can_sit_under_a_global_and_a_paged_non_global_account(v1):
    v1.options.accounts, v1.options.accounts_per_page = "per_profile", 1
    v1.options.extra_accounts.append(v1.ads.profiles[:1])
    assert list(v1.accounts().values()) == [["GB"]]
    assert list(v1.accounts(**NON_GLOBAL).values()) == [["GB"], ["DE"]]
    pages = v1.pages(**NON_GLOBAL)
    assert [len(page["advertiserAccounts"]) for page in pages] == [0, 1, 1]
    assert v1.post("query/advertiserAccounts", {"nextToken": pages[0]["nextToken"]}).status_code == 400


@pytest.mark.parametrize(("shared", "status"), [(False, 207), (True, 429)])
def test_one_report_runs_for_each_client_id(v1, shared, status):
    if shared:
        v1.amazon.login.share_client_id()
    first = v1.create()
    assert v1.create().status_code == 429
    assert v1.create(seller="fe").status_code == status
    assert v1.amazon.calls[-1].account == "fe"
    assert v1.call_report(first, seller="fe").status_code == (207 if shared else 404)
    v1.call_report(first, "delete")
    assert v1.call_report(first).json()["code"] == "404001"
    assert v1.create().status_code == 207


def test_duplicates_are_made_until_the_days_quota_is_spent(v1, caller):
    v1.options.running_limit, v1.options.daily_limit = 5, 2
    assert report_in(v1.create())["reportId"] != report_in(v1.create())["reportId"]
    caller.wait(hours=23)
    assert v1.create().status_code == 429
    caller.wait(hours=1)
    assert v1.create().status_code == 207


def test_a_report_whose_answer_was_lost_counts_as_running(v1):
    v1.amazon.faults.add("create_report_v1", "lose_answer", times=1, product="SB")
    with pytest.raises(httpx.TransportError):
        v1.create(filter=on("adProduct.value", "SPONSORED_BRANDS"))
    assert v1.create().status_code == 429
    assert [(each.product, each.report) for each in v1.ads.reports.values()] == [("SB", "campaigns")]


@pytest.mark.parametrize(
    ("code", "changes"),
    [
        ("400000", {"start": "2026-05-13"}),
        ("400000", {"name": "a"}),
        ("400000", {"filter": {"and": {"filters": [{}]}}}),
        ("400004", {"fields": [*BASE, COST, *GRAINS["purchased_products"]]}),
        ("400005", {"fields": [*BASE, COST, "advertisedProduct.sku"]}),
        ("400006", {"fields": ["date.value", "campaign.id", COST]}),
        ("400007", {"start": "2026-09-11"}),
        ("400009", {"end": "2026-09-12"}),
        ("400011", {"fields": [*BASE, COST, COST]}),
        ("400013", {"fields": [*BASE, COST, "clicks"]}),
        ("400014", {"fields": BASE}),
        ("400015", {"fields": ["date.value", "metric.clicks"]}),
        ("400016", {"fields": ["campaign.id", "metric.clicks"]}),
        ("400017", {"format": "JSON"}),
        ("400020", {"filter": on("campaign.colour", "red")}),
        ("400021", {"filter": on(COST, "1")}),
        ("400022", {"filter": on("campaign.id", "1", operator="LIKE")}),
        ("400023", {"filter": on("campaign.id", "1", "2", operator="EQUALS")}),
        ("400025", {"start": "2024-09-10", "end": "2024-09-20"}),
        ("400100", {"fields": BASE, "format": "JSON"}),
    ],
)
def test_a_bad_request_gets_its_code_as_a_status_or_in_the_envelope(v1, code, changes):
    answer = v1.create(**changes)
    assert (answer.status_code, answer.json()["code"]) == (400, code)
    v1.options.errors_in_envelope = True
    enveloped = v1.create(**changes)
    assert enveloped.status_code == 207
    assert enveloped.json() == {"success": None, "error": [{"index": 0, "errors": [answer.json()]}]}
    assert v1.ads.reports == {}


def test_120_days_and_five_accounts_are_the_most_that_pass(v1):
    v1.options.extra_accounts = [v1.ads.profiles[:1]] * 5
    assert v1.create().json()["code"] == "400019"
    assert v1.create(accounts=list(v1.accounts())[1:], start="2026-05-14").status_code == 207


def test_v3s_headers_and_two_report_ids_are_refused(v1, caller):
    path = "query/advertiserAccounts"
    assert caller.send("POST", "/adsApi/v1/" + path, json={}).status_code == 401
    assert v1.post(path, {}, headers={"Amazon-Advertising-API-Scope": "1"}).status_code == 400
    assert v1.post("retrieve/reports", {"reportIds": ["a", "b"]}).json()["code"] == "400000"


def test_a_report_fails_with_002_when_too_large_and_001_when_told_to(v1):
    v1.options.row_limit = 100
    assert v1.finished_report()["failureCode"] == "002"
    assert v1.finished_report(start="2026-09-10")["status"] == "COMPLETED"
    v1.ads.fail_report = lambda report: True
    assert v1.finished_report(start="2026-09-10")["failureCode"] == "001"


def test_no_permission_redacts_a_field_before_the_hook_edits_rows(v1, caller):
    v1.options.warn = lambda report: {COST: ["NO_PERMISSION"]}
    v1.ads.edit_rows = lambda report, rows: rows[:2]
    report = v1.finished_report()
    assert report["warnings"] == [{"field": COST, "warningCodes": ["NO_PERMISSION"]}]
    assert [row[COST] for row in caller.rows(report["completedReportParts"][0]["url"])] == [None, ""]


def test_requests_and_answers_fit_amazons_schemas(v1, caller, specs):
    components = json.loads((specs / "ads/reporting-v1-beta.openapi.json").read_text())["components"]

    def check(name, body):
        schema = {"$ref": f"#/components/schemas/{name}", "components": components}
        Draft4Validator(schema).validate(body)

    v1.options.unused = "absent"
    for page in v1.pages():
        check("AdvertiserAccountSuccessResponse", page)
    v1.ads.fail_report = lambda report: report.configuration["format"] == "CSV"
    for format in ("CSV", "GZIP_JSON"):
        created = v1.create(format=format, filter={"and": {"filters": [SPONSORED]}}, currencyOfView="USD")
        check("CreateReportRequest", v1.amazon.calls[-1].body)
        check("TooManyRequestsResponseContent", v1.create().json())
        caller.wait(seconds=850)
        for answer in (created, v1.call_report(created), v1.call_report(created, "delete")):
            check("ReportMultiStatusResponse", answer.json())
    # Live errors carry digits where the schema lists words.
    components["schemas"]["ErrorCode"] = {"type": "string", "pattern": r"^\d{6}$"}
    v1.options.errors_in_envelope = True
    check("ReportMultiStatusResponse", v1.create(format="JSON").json())

from collections import defaultdict
from datetime import UTC, date, datetime, timedelta

import pytest

from sellerflow.sandbox import Sandbox
from sellerflow.sandbox.ads.v3.report_types import REPORT_TYPES

# Attributed sales are real orders, so only a busy shop has each kind of them on every day.
BUSY = 400
CONSOLE_COLUMNS = {
    "SP": ("purchases7d", "sales7d", "unitsSoldClicks7d"),
    "SB": ("purchases", "sales", "unitsSold"),
    "SD": ("purchases", "sales", "unitsSold"),
    "sbPurchasedProduct": ("orders14d", "sales14d", "unitsSold14d"),
    "sdPurchasedProduct": ("conversionsBrandHalo", "salesBrandHalo", "unitsSoldBrandHalo"),
}


@pytest.mark.parametrize("kind", REPORT_TYPES, ids=lambda kind: f"{kind.product}-{kind.grain}")
def test_every_report_adds_up_to_the_truth_and_to_no_more_than_its_campaigns(caller, kind):
    if kind.grain == "purchased_products":
        caller.amazon.trade.orders_per_day = BUSY
    columns = [name for name in kind.columns if name not in ("startDate", "endDate")]
    rows = caller.rows(caller.link(reportTypeId=kind.id, groupBy=list(kind.group_by), columns=columns))
    metrics = ("impressions", "clicks", "cost", *CONSOLE_COLUMNS.get(kind.id, CONSOLE_COLUMNS[kind.product]))
    days = defaultdict(list)
    for row in rows:
        assert list(row) == columns
        days["GB", kind.product, date.fromisoformat(row["date"])].append([row.get(m, 0) for m in metrics])
    truth = caller.amazon.ads.totals(caller.start, caller.end, kind.grain)
    campaigns = caller.amazon.ads.totals(caller.start, caller.end)
    summed = {key: tuple(map(sum, zip(*found, strict=True))) for key, found in days.items()}
    assert len(summed) == 10
    assert summed == {key: value for key, value in truth.items() if key[:2] == ("GB", kind.product)}
    assert all(a <= b for key in summed for a, b in zip(summed[key], campaigns[key], strict=True))


def test_a_report_waits_in_the_queue_and_a_duplicate_is_refused_meanwhile(caller):
    first = caller.create()
    second = caller.create(name="another name")
    detail = "The Request is a duplicate of : " + first.json()["reportId"]
    assert (second.status_code, second.json()) == (425, {"code": "425", "detail": detail})
    for seconds, status in ((829, "PENDING"), (20, "PROCESSING"), (1, "COMPLETED")):
        caller.wait(seconds=seconds)
        assert caller.poll(first).json()["status"] == status
    assert caller.create().status_code == 200


def test_a_stuck_report_can_be_deleted_and_requested_anew(caller):
    caller.amazon.ads.queue_time = lambda report: None
    stuck = caller.create()
    caller.amazon.ads.queue_time = timedelta(0)
    caller.wait(days=9)
    assert caller.poll(stuck).json()["status"] == "PENDING"
    assert caller.poll(stuck, "DE").status_code == 404
    assert caller.poll(stuck, method="DELETE").json()["detail"] == "Report deleted"
    assert caller.poll(stuck).status_code == 404
    assert caller.poll(caller.create()).json()["status"] == "COMPLETED"


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"start": "2026-06-07", "end": "2026-06-09"}, "data retention start date (2026-06-08)"),
        ({"start": "2026-07-12", "end": "2026-07-20", "reportTypeId": "sbCampaigns"}, "date (2026-07-13)"),
        ({"start": "2026-08-09"}, "range (32 days) must not exceed maximum range (31 days)"),
        ({"start": "2026-09-11"}, "before endDate"),
        ({"end": "2026-09-12"}, "future"),
        ({"end": "20260910"}, "endDate"),
        (
            {"columns": ["cost", "sales", "x"]},
            "columns includes invalid values: (sales, x). Allowed values: (",
        ),
        ({"timeUnit": "SUMMARY"}, "date is not a supported column for this time unit"),
        ({"columns": ["startDate"]}, "startDate is not a supported column"),
        ({"groupBy": ["advertiser"]}, "groupBy"),
        ({"adProduct": "SPONSORED_BRANDS"}, "reportTypeId"),
        ({"format": "CSV"}, "format"),
        ({"filters": [{"field": "adId", "values": ["1"]}]}, "fields: (adId) which are invalid for groupBys"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(caller, changes, text):
    answer = caller.create(**changes)
    assert answer.status_code == 400
    assert text in answer.json()["detail"]
    assert not caller.amazon.ads.reports


def test_the_oldest_and_widest_legal_window_is_accepted(caller):
    assert caller.create(start="2026-06-08", end="2026-07-09").status_code == 200


def test_dates_are_checked_in_the_profiles_time_zone(caller):
    caller.now = datetime(2026, 9, 11, 16, tzinfo=UTC)
    assert caller.create("JP", end="2026-09-12").status_code == 200
    assert caller.create("GB", end="2026-09-12").status_code == 400
    assert "(2026-06-09)" in caller.create("JP", start="2026-06-08", end="2026-06-09").json()["detail"]


def test_a_slow_report_holds_the_figures_of_the_day_it_was_requested(caller):
    ads, monday = caller.amazon.ads, caller.now
    ads.queue_time = timedelta(days=2)
    slow = caller.create(start=caller.end)
    caller.wait(days=2)
    cost = sum(row["cost"] for row in caller.rows(caller.poll(slow).json()["url"]))
    key = ("GB", "SP", caller.end)
    assert cost == ads.totals(caller.end, caller.end, at=monday)[key].cost
    assert cost > ads.totals(caller.end, caller.end)[key].cost


def test_cost_settles_in_three_days_and_conversions_in_six_weeks(caller):
    caller.amazon.trade.orders_per_day = BUSY

    def total(field, days_later):
        totals = caller.amazon.ads.totals(caller.end, caller.end, at=caller.now + timedelta(days_later))
        return sum(getattr(each, field) for each in totals.values())

    assert total("cost", 0) > total("cost", 2) > total("cost", 3) == total("cost", 90)
    assert total("sales", 0) < total("sales", 30) < total("sales", 41) == total("sales", 90)


def test_rows_have_long_ids_idle_days_and_windows_that_differ(caller):
    caller.amazon.trade.orders_per_day = 2 * BUSY
    rows = caller.rows(caller.link(start="2026-08-12", columns=["campaignId", "sales7d", "sales14d"]))
    assert 60 < len(rows) < 90
    assert any(int(float(row["campaignId"])) != row["campaignId"] for row in rows)
    assert all(row["sales7d"] < row["sales14d"] for row in rows)


def test_a_summary_has_one_row_a_campaign(caller):
    daily = caller.rows(caller.link())
    summary = caller.rows(caller.link(timeUnit="SUMMARY", columns=["startDate", "cost"]))
    assert [row["startDate"] for row in summary] == ["2026-09-01"] * 3
    assert sum(row["cost"] for row in summary) == sum(row["cost"] for row in daily)


def test_a_filter_keeps_only_matching_rows(caller):
    assert caller.rows(caller.link(filters=[{"field": "campaignStatus", "values": ["ENABLED"]}]))
    assert not caller.rows(caller.link(filters=[{"field": "campaignStatus", "values": ["PAUSED"]}]))


def test_an_ineligible_product_is_empty_or_refused(caller):
    ads = caller.amazon.ads
    ads.ineligible.update({("GB", "SP"): "empty", ("DE", "SP"): "400", ("JP", "SP"): "401"})
    url = caller.link()
    assert (caller.rows(url), len(caller.http.get(url).content)) == ([], 22)
    assert [caller.create(code).status_code for code in ("DE", "JP")] == [400, 401]
    assert {key[0] for key in ads.totals(caller.start, caller.end) if key[1] == "SP"} == {"AU"}


def test_hooks_edit_rows_and_files_and_fail_reports(caller):
    ads = caller.amazon.ads
    ads.edit_rows = lambda report, rows: rows[:1]
    url = caller.link()
    assert len(caller.rows(url)) == 1
    ads.edit_file = lambda report, content: report.marketplace.encode()
    assert caller.http.get(url).content == b"GB"
    ads.fail_report = lambda report: True
    created = caller.create()
    caller.wait(hours=1)
    failed = caller.poll(created).json()
    assert (failed["status"], failed["url"]) == ("FAILED", None)
    assert "internal error" in failed["failureReason"]


def test_the_seed_alone_decides_the_figures():
    def totals(seed):
        return Sandbox(seed=seed).ads.totals(date(2024, 1, 1), date(2024, 1, 1))

    assert len(totals(1)) == 36
    assert totals(1) == totals(1) != totals(2)

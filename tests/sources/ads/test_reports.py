"""Every report type, on both APIs."""

import typing
from datetime import date

import pytest

from sellerflow.settings.pulls.ads import ReportName
from sellerflow.sources.ads.reports import REPORTS
from tests.sources.ads.helpers import ONE_CAMPAIGN, ONLY_SP, shared_runtime, with_short_queue
from tests.support.shop import failures

WEEK = (date(2026, 10, 26), date(2026, 11, 1))


def test_the_settings_accept_exactly_the_reports_that_exist():
    assert typing.get_args(ReportName) == tuple(REPORTS)


@pytest.mark.slow
async def test_every_table_equals_the_truth_on_both_apis_and_switching_doubles_nothing(open_shop):
    shop = with_short_queue(open_shop(sandbox=ONE_CAMPAIGN, ads={"reports": list(REPORTS)}))
    vendor = shop.amazon.ads.add_profile("eu", "DE", type="vendor")
    shop.configure(accounts={"eu": {"ads": {"extra_profiles": [vendor.profile_id]}}})
    tables = []
    for api in ("v3", "v1", "v3"):
        shop.configure(ads={"api": api})
        shop.clock.advance(minutes=1)

        assert not failures(await shop.night())

        for name in REPORTS:
            assert shop.stored(name) == shop.truth(*WEEK, report=name) != {}, (api, name)
        assert shop.query("SELECT DISTINCT origin FROM sellerflow.coverage") == [(api,)]
        assert (await shop.health()).headline == "All 38 sources are healthy"
        tables.append([set(shop.query(f"SELECT * FROM raw.{report.table}")) for report in REPORTS.values()])
    assert tables[0] == tables[1] == tables[2]


async def test_spend_comes_from_the_campaign_report_although_ads_total_less(open_shop):
    shop = with_short_queue(open_shop(ads={"reports": ["campaigns", "products"]}))

    await shop.night()

    ((spend,),) = shop.query("SELECT sum(cost) FROM raw.ad_spend_daily")
    assert spend == sum(totals.cost for totals in shop.amazon.ads.totals(*WEEK).values())
    assert shop.query("SELECT sum(cost) FROM raw.ad_products_daily")[0][0] < spend


async def test_a_search_term_of_any_length_loads(open_shop):
    shop = with_short_queue(open_shop(ads={"reports": ["search_terms"]}))
    essay = "".join(chr(0x4E00 + n * 7919 % 20000) for n in range(4000))
    shop.amazon.ads.edit_rows = lambda report, rows: [rows[0] | {"searchTerm": essay}, *rows[1:]]

    assert not failures(await shop.night() + await shop.night())

    assert shop.stored("search_terms") == shop.truth(*WEEK, report="search_terms")


@pytest.mark.slow
@pytest.mark.parametrize("api", ["v3", "v1"])
async def test_once_a_week_the_night_reaches_back_to_the_last_restatement(open_shop, api):
    ads = {"api": api, "lookback_days": 30, "history_days": 50}
    shop = with_short_queue(open_shop(sandbox=ONE_CAMPAIGN, ads=ads))
    shop.configure(accounts=ONLY_SP)
    shop.amazon.ads.restated_days = 42
    await shop.night()
    reach = []
    async with shared_runtime(shop):
        for _ in range(14):
            shop.skip_to(6)
            shop.amazon.ads.reports.clear()
            assert not failures(await shop.night())
            reach.append(
                (shop.clock.now().date() - min(r.start for r in shop.amazon.ads.reports.values())).days
            )

    assert reach == ([30] * 6 + [48]) * 2
    assert shop.stored() == shop.truth(date(2026, 9, 13), date(2026, 11, 15))

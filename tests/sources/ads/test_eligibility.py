"""A seller who may not use Sponsored Brands or Display."""

from datetime import date

import pytest

from blocks.channels import send
from sellerflow.core.days import Window
from sellerflow.health.groups import group_problems
from sellerflow.health.verdict import State
from sellerflow.ingest.pulls import Plan
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.sources.ads.compare import Comparison
from tests.sources.ads.helpers import shared_runtime, with_short_queue
from tests.support.shop import failures

pytestmark = pytest.mark.slow

WEEK = (date(2026, 10, 26), date(2026, 11, 1))
SB = "ads eu DE SB campaigns"


@pytest.fixture
def shop(open_shop):
    return with_short_queue(open_shop())


def refuse(shop, status, product="SB", detail="Unauthorized"):
    body = {"detail": detail}
    return shop.amazon.faults.add("create_report", "error", product=product, status=status, body=body)


async def notices(shop):
    return (await shop.health()).with_state(State.NOTICE)


def ad_costs(shop):
    return {row[0]: row[1] for row in shop.query("SELECT date, ad_cost FROM analytics.tacos_daily")}


@pytest.mark.parametrize("answer", ["400", "401"])
async def test_refusals_are_one_notice_however_long_they_last(open_shop, webhook, answer):
    shop = with_short_queue(open_shop({"eu": ["DE", "FR"]}, alerts={"urls": [webhook.url]}))
    shop.amazon.ads.ineligible = {
        (code, product): answer for code in ("DE", "FR") for product in ("SB", "SD")
    }

    async with shared_runtime(shop):
        for days in (1, 4, 1):
            asked = shop.amazon.count("create_report", product="SB")
            assert not failures(await shop.night())
            assert shop.amazon.count("create_report", product="SB") == asked + 2
            assert not failures(await shop.backfill())
            async with shop.runtime() as runtime:
                assert (await check_and_alert(runtime, send, lambda *_: None)).health.healthy
            shop.skip_to(6, days=days)

    assert webhook.titles == ["4 warnings"]
    (notice,) = group_problems(await notices(shop))
    assert notice.sources == "ads eu DE, FR: SB, SD"
    assert "not eligible" in notice.reason and '"DE:SB" to accounts.eu.ads.skip' in notice.fix
    assert notice.fix.startswith("If the seller") and notice.last_error.startswith(
        f"Amazon answered {answer}"
    )
    shop.configure(accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})
    assert not await notices(shop)


async def test_any_401_counts_and_a_first_backfill_is_enough(shop):
    refuse(shop, 401)

    assert not failures(await shop.backfill())

    assert not await shop.stale()
    assert [notice.name for notice in await notices(shop)] == ["ads eu DE SB"]


@pytest.mark.parametrize("status", [403, 404, 500])
async def test_any_other_answer_alarms(shop, status):
    refuse(shop, status)

    assert len(failures(await shop.night())) == 1

    assert list(await shop.stale()) == [SB]
    assert set(ad_costs(shop).values()) == {None}


async def test_a_5xx_after_refusals_fails_the_run_and_in_time_is_stale(shop):
    fault = refuse(shop, 400)
    await shop.night()
    fault.status = 503

    for stale in ([], [SB]):
        shop.skip_to(6)
        (failure,) = failures(await shop.night())
        assert "503" in failure.cause
        assert list(await shop.stale()) == stale


@pytest.mark.parametrize("reports", [["campaigns"], ["ad_groups"]])
async def test_a_product_that_once_had_rows_in_any_table_alarms(shop, reports):
    await shop.night()
    shop.configure(ads={"reports": reports})
    shop.amazon.ads.ineligible["DE", "SB"] = "400"
    shop.skip_to(6, days=2)

    assert len(failures(await shop.night())) == 1

    assert list(await shop.stale()) == [f"ads eu DE SB {reports[0]}"]


async def test_a_refusal_of_the_whole_profile_alarms_and_excuses_no_day(shop):
    refuse(shop, 401, product=None, detail="Not authorized to access scope 1")
    assert failures(await shop.night())
    assert (len(await shop.stale()), await notices(shop)) == (3, [])

    shop.amazon.faults.clear()
    refuse(shop, 500)
    shop.skip_to(8, days=0)
    await shop.night()

    assert list(await shop.stale()) == [SB]
    assert set(ad_costs(shop).values()) == {None}


async def test_without_sp_a_refusal_alarms_and_names_the_setting(shop):
    shop.configure(accounts={"eu": {"ads": {"skip": ["SP"]}}})
    shop.amazon.ads.ineligible["DE", "SB"] = "401"

    (failure,) = failures(await shop.night())

    assert '"DE:SB" to accounts.eu.ads.skip' in failure.cause
    assert list(await shop.stale()) == [SB]


@pytest.mark.parametrize("api", ["v3", "v1"])
async def test_a_seller_who_becomes_eligible_is_pulled_and_keeps_the_old_totals(shop, api):
    shop.amazon.ads.ineligible["DE", "SB"] = "400"
    await shop.night()
    before = ad_costs(shop)
    assert len(before) == 7 and None not in before.values()
    shop.skip_to(6, days=5)
    await shop.night()
    shop.amazon.ads.ineligible["DE", "SB"] = "empty"
    shop.configure(ads={"api": api})
    shop.skip_to(6)

    assert not failures(await shop.night())

    assert {verdict.state for verdict in (await shop.health()).verdicts} == {State.HEALTHY}
    assert all(ad_costs(shop)[day] for day in before)


async def test_rows_from_before_a_refusal_show_that_older_days_are_unknown(shop):
    refuse(shop, 400)
    await shop.night()
    shop.amazon.faults.clear()
    shop.skip_to(6, days=2)

    await shop.night()

    assert [day for day, cost in sorted(ad_costs(shop).items()) if cost is None] == list(Window(*WEEK))[:2]


async def test_on_v1_the_product_simply_has_no_rows_and_a_400_alarms(shop):
    shop.configure(ads={"api": "v1"})
    shop.amazon.ads.ineligible["DE", "SB"] = "401"
    fault = shop.amazon.faults.add("create_report_v1", "error", status=400)
    assert failures(await shop.night())
    shop.amazon.faults.remove(fault)

    assert not failures(await shop.night())

    assert not await shop.stale()
    assert shop.stored() == shop.truth(*WEEK)


async def test_a_comparison_counts_the_product_as_no_spend(shop):
    shop.amazon.ads.ineligible["DE", "SB"] = "400"
    async with shop.runtime() as runtime:
        comparison = Comparison(runtime, Window(*WEEK))
        await shop.fan_out(Plan(comparison.discoveries()))
        assert not failures(await shop.fan_out(await comparison.plan()))
        differences = await comparison.differences()

    assert {row.product: (row.v3 == row.v1, bool(row.v3.cost)) for row in differences} == {
        "SP": (True, True),
        "SB": (True, False),
        "SD": (True, True),
    }
    assert shop.query("SELECT FROM sellerflow.sources WHERE refused_at IS NOT NULL") == []


async def test_access_that_is_lost_says_nothing_of_a_product_that_was_only_idle(shop):
    shop.amazon.ads.ineligible["DE", "SB"] = "empty"
    await shop.night()
    refuse(shop, 401, product=None, detail="Not authorized to access scope 1")
    shop.skip_to(6)
    assert failures(await shop.night())
    assert await notices(shop) == []

    shop.amazon.faults.clear()
    refuse(shop, 500)
    shop.skip_to(8, days=0)
    await shop.night()

    assert [day for day, cost in ad_costs(shop).items() if cost is None] == [date(2026, 11, 2)]


async def test_days_that_a_false_refusal_outlasted_are_unknown_and_reported_lost(shop):
    refuse(shop, 400)
    for _ in range(2):
        await shop.night()
        shop.skip_to(6, days=7)
    await shop.night()
    shop.amazon.faults.clear()
    shop.skip_to(6)

    await shop.night()

    costs = ad_costs(shop)
    assert [day for day in sorted(costs) if costs[day] is not None] == sorted(costs)[-7:]
    assert [notice.name for notice in await notices(shop)] == [f"{SB} history"]

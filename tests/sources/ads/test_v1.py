"""What is different about Reporting v1."""

import asyncio
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest

from sellerflow.core.days import Window
from sellerflow.errors import EmptyReport, MalformedReport, Refused
from sellerflow.ingest.pulls import Plan
from sellerflow.sources.ads.compare import Comparison
from tests.sources.ads.helpers import ONE_CAMPAIGN, ONLY_SP, USUAL_QUEUE, shared_runtime, with_short_queue
from tests.support.shop import failures

pytestmark = pytest.mark.slow

WEEK = (date(2026, 10, 26), date(2026, 11, 1))


@pytest.fixture
def shop(open_shop):
    """One marketplace, for what does not depend on how many a report covers."""
    return with_short_queue(open_shop(ads={"api": "v1"}))


@pytest.fixture
def global_shop(open_shop):
    """Two accounts, in one global advertiser account, on a day that has begun in all their zones."""
    shop = open_shop({"na": ["US"], "eu": ["GB", "DE", "FR"]}, ads={"api": "v1"})
    shop.skip_to(9, days=0)
    return with_short_queue(shop)


def created(shop):
    return [(report.start, report.end) for report in shop.amazon.ads.reports.values()]


@pytest.mark.parametrize(("layout", "reports"), [("shared", 1), ("per_seller", 2), ("per_profile", 4)])
async def test_each_row_lands_once_under_its_own_profile(global_shop, layout, reports):
    shop = global_shop
    v1 = shop.amazon.ads.v1
    v1.accounts, v1.rows_per_part, v1.unused = layout, 40, "absent"

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(*WEEK)
    assert shop.amazon.count("create_report_v1") == reports
    assert sorted(shop.query("SELECT DISTINCT account, marketplace, currency FROM raw.ad_spend_daily")) == [
        ("eu", "DE", "EUR"),
        ("eu", "FR", "EUR"),
        ("eu", "GB", "GBP"),
        ("na", "US", "USD"),
    ]


async def test_a_profile_under_two_advertiser_accounts_counts_once(global_shop):
    shop = global_shop
    shop.amazon.ads.v1.extra_accounts = [shop.amazon.ads.profiles[1:3]]

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(*WEEK)
    assert shop.amazon.count("create_report_v1") == 1


async def test_a_day_that_has_not_ended_in_one_country_is_not_covered_there(global_shop):
    shop = global_shop
    shop.skip_to(6)

    await shop.night()

    newest = dict(shop.query("SELECT marketplace, max(date) FROM raw.ad_spend_daily GROUP BY 1"))
    assert (newest["US"], newest["DE"]) == (date(2026, 11, 1), date(2026, 11, 2))
    assert not await shop.stale()


async def test_a_silently_absent_country_is_treated_as_an_empty_report(global_shop):
    shop = global_shop
    await shop.night()
    shop.amazon.ads.v1.absent_countries = {"GB"}
    before = shop.stored()
    shop.skip_to(12)

    (failure,) = failures(await shop.night())
    async with shared_runtime(shop):
        for _ in range(5):
            await shop.backfill()

    assert isinstance(failure.error, EmptyReport)
    assert "holds spend (GB SB, GB SD, GB SP), so" in failure.cause
    assert {k: v for k, v in shop.stored().items() if k[0] == "GB"} == {
        k: v for k, v in before.items() if k[0] == "GB"
    }
    assert ("DE", "SP", date(2026, 11, 2)) in shop.stored()
    assert {verdict.marketplace for verdict in (await shop.stale()).values()} == {"GB"}
    assert shop.amazon.count("create_report_v1") == 1 + 2


async def test_two_years_queue_newest_first_and_waiting_is_no_failure(open_shop):
    shop = open_shop(sandbox=ONE_CAMPAIGN, ads={"api": "v1", "history_days": 730, "retries": 1})
    shop.configure(accounts=ONLY_SP, ads={"reports": ["campaigns", "placements"]})

    outcomes = await shop.night()

    assert not failures(outcomes)
    assert any(outcome.result.waiting for outcome in outcomes)
    async with shared_runtime(shop):
        for _ in range(5):
            assert not failures(await shop.backfill())
    ends = [end for _, end in created(shop)]
    assert ends == sorted(ends, reverse=True)
    assert len(ends) == shop.amazon.count("create_report_v1") == 2 * 8
    # One more day was in reach at the start, and slid out of Amazon's 24 months while it waited.
    assert shop.stored() == shop.truth(date(2024, 11, 4), WEEK[1])
    assert {v.state for v in (await shop.health()).verdicts if v.kind == "ads"} == {"healthy"}


async def test_two_workers_and_two_accounts_share_one_client_ids_slot(open_shop):
    shop = open_shop({"na": ["US"], "eu": ["DE"]}, ads={"api": "v1"})
    shop.skip_to(9, days=0)
    shop.amazon.ads.v1.accounts = "per_seller"
    shop.amazon.login.share_client_id()
    shop.configure(**shop.amazon.settings())

    first, second = await asyncio.gather(shop.night(), shop.night())

    assert not failures(first + second)
    assert [call.status for call in shop.amazon.calls if call.operation == "create_report_v1"] == [207, 207]
    assert shop.stored() == shop.truth(*WEEK)


async def test_a_report_left_by_a_killed_run_frees_the_slot_and_is_collected(shop, clock):
    shop.amazon.ads.queue_time = USUAL_QUEUE
    night = asyncio.create_task(shop.night())
    await clock.sleep(timedelta(minutes=5))
    night.cancel()
    await asyncio.wait([night])
    shop.skip_to(9)

    assert not failures(await shop.night())

    assert shop.amazon.count("create_report_v1") == 2
    assert {day for _, _, day in shop.stored()} == set(Window(WEEK[0], date(2026, 11, 2)))


@pytest.mark.parametrize("in_envelope", [False, True])
async def test_a_lost_answer_waits_out_the_report_that_holds_the_slot(shop, in_envelope):
    shop.amazon.ads.queue_time = USUAL_QUEUE
    shop.amazon.ads.v1.errors_in_envelope = in_envelope
    shop.amazon.faults.add("create_report_v1", "lose_answer", times=1)

    assert not failures(await shop.night())

    assert len(created(shop)) == 2
    assert shop.stored() == shop.truth(*WEEK)


@pytest.mark.parametrize("in_envelope", [False, True])
async def test_an_id_that_amazon_does_not_know_is_requested_anew(shop, in_envelope):
    shop.amazon.ads.v1.errors_in_envelope = in_envelope
    shop.amazon.ads.queue_time = timedelta(hours=2)
    (failure,) = failures(await shop.night())
    assert failure.queued
    shop.amazon.ads.reports.clear()
    shop.amazon.ads.queue_time = timedelta(minutes=1)

    assert not failures(await shop.backfill())

    assert shop.stored() == shop.truth(*WEEK)


async def test_a_stuck_report_is_replaced_so_that_the_queue_moves(shop, clock):
    shop.amazon.ads.queue_time = lambda report: None
    await shop.night()
    shop.amazon.ads.queue_time = timedelta(minutes=1)
    clock.advance(hours=2)

    assert not failures(await shop.backfill())

    assert shop.amazon.count("delete_report_v1") == 1
    assert shop.stored() == shop.truth(*WEEK)


async def test_links_that_expire_between_parts_are_renewed(global_shop, clock):
    shop = global_shop
    shop.amazon.ads.v1.rows_per_part = 40
    shop.amazon.ads.edit_file = lambda report, file: clock.advance(seconds=70) or file
    shop.configure(ads={"retries": 0})

    assert not failures(await shop.night())

    assert shop.amazon.count("download", status=403) >= 2
    assert shop.stored() == shop.truth(*WEEK)


async def test_a_report_that_is_too_large_is_halved_and_the_size_is_remembered(global_shop):
    shop = global_shop
    shop.amazon.ads.v1.row_limit = 200

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(*WEEK)
    shop.amazon.ads.reports.clear()
    assert not failures(await shop.night())
    assert [len(Window(*days)) for days in created(shop)] == [4, 3]


async def test_redacted_spend_is_refused_and_replaces_nothing(shop):
    await shop.night()
    shop.amazon.ads.v1.warn = lambda report: {"metric.totalCost": ["NO_PERMISSION"]}

    (failure,) = failures(await shop.night())

    assert isinstance(failure.error, Refused)
    assert "metric.totalCost" in failure.cause
    assert shop.stored() == shop.truth(*WEEK)


@pytest.mark.parametrize("country", ["", "Germany"])
async def test_a_row_without_a_country_code_is_not_dropped_in_silence(shop, country):
    shop.amazon.ads.edit_rows = lambda report, rows: [row | {"campaign.country": country} for row in rows]

    (failure,) = failures(await shop.night())

    assert isinstance(failure.error, MalformedReport)
    assert shop.query("SELECT count(*) FROM sellerflow.coverage") == [(0,)]


async def test_one_revoked_account_does_not_stop_a_shared_report(global_shop):
    shop = global_shop
    await shop.night()
    shop.amazon.revoke("eu")
    shop.skip_to(9)

    assert [outcome.name for outcome in failures(await shop.night())] == ["eu profiles"]
    assert ("US", "SP", date(2026, 11, 2)) in shop.stored()


async def test_compare_shows_the_difference_and_changes_nothing(open_shop):
    shop = with_short_queue(open_shop({"na": ["US"], "eu": ["FR"]}, ONE_CAMPAIGN))
    shop.skip_to(9, days=0)
    await shop.night()
    everything = (
        "SELECT t::text FROM raw.ad_spend_daily t UNION SELECT c::text FROM sellerflow.coverage c ORDER BY 1"
    )
    before = shop.query(everything)
    shop.amazon.ads.v1.absent_countries = {"FR"}

    async with shop.runtime() as runtime:
        comparison = Comparison(runtime, Window(date(2026, 8, 25), WEEK[1]))
        await shop.fan_out(Plan(comparison.discoveries()))
        plan = await comparison.plan()
        assert not failures(await shop.fan_out(plan))
        differences = {(row.marketplace, row.product): row for row in await comparison.differences()}

    true_cost = sum(
        t[2] for key, t in shop.truth(date(2026, 8, 25), WEEK[1]).items() if key[:2] == ("FR", "SP")
    )
    assert (differences["FR", "SP"].v3.cost, differences["FR", "SP"].v1.cost) == (true_cost, Decimal(0))
    assert {marketplace for (marketplace, _), row in differences.items() if row.v1 != row.v3} == {"FR"}
    assert len(differences) == 6
    assert any("beyond Amazon's retention for SB" in note for note in plan.notes)
    assert not failures(await shop.backfill())
    assert shop.query(everything) == before


@pytest.mark.parametrize(
    ("api", "day", "warned"), [("v3", (3, 31), False), ("v3", (4, 1), True), ("v1", (7, 1), False)]
)
async def test_status_warns_from_ninety_days_before_v3_is_shut_off(shop, api, day, warned):
    shop.configure(ads={"api": api})
    shop.clock.advance_to(datetime(2027, *day, tzinfo=UTC))

    assert ("ads Reporting v3" in [verdict.name for verdict in (await shop.health()).verdicts]) is warned


async def test_a_revoked_account_whose_report_holds_the_slot_blocks_no_other(open_shop, clock):
    shop = open_shop({"na": ["US"], "eu": ["DE"]}, ads={"api": "v1"})
    shop.amazon.ads.v1.accounts = "per_seller"
    shop.amazon.login.share_client_id()
    shop.configure(**shop.amazon.settings())
    night = asyncio.create_task(shop.night())
    await clock.sleep(timedelta(minutes=5))
    night.cancel()
    await asyncio.wait([night])
    shop.amazon.revoke("eu")

    assert {outcome.name.split()[0] for outcome in failures(await shop.night())} == {"eu"}
    assert {marketplace for marketplace, _, _ in shop.stored()} == {"US"}

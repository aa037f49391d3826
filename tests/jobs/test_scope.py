"""Runs that are narrowed to an account, a marketplace or a source, and what pulls add up to."""

from datetime import date, timedelta

import pytest

from sellerflow.core.days import Window
from sellerflow.errors import AuthRejected, BadInput, Refused, ReportPending
from sellerflow.ingest.pulls import Outcome, Plan, describe_failures
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.planner import Planner
from sellerflow.jobs.scope import check_scope, left_out_notes
from sellerflow.sources import CONNECTORS
from tests.support.shop import failures

pytestmark = pytest.mark.slow

WEEK = (date(2026, 10, 26), date(2026, 11, 1))


@pytest.fixture
def shop(open_shop):
    few_days = {"history_days": 1, "lookback_days": 1}
    shop = open_shop({"eu": ["GB", "DE"], "na": ["US"]}, apis=("ads", "sp_api"), settlements=few_days)
    shop.configure(accounts={name: {"ads": {"skip": ["SB", "SD"]}} for name in ("eu", "na")})
    shop.skip_to(9, days=0)
    return shop


async def run(shop, scope, *plans):
    async with shop.runtime() as runtime:
        planner = Planner(runtime, scope)
        outcomes = await shop.fan_out(Plan(planner.discoveries()))
        for plan in plans:
            outcomes += await shop.fan_out(await plan(planner))
    assert not failures(outcomes)
    return {" ".join(outcome.name.split()[:2]) for outcome in outcomes}


@pytest.mark.parametrize(
    ("typed", "pulls"),
    [
        ((" NA ", "", "All"), {"na profiles", "na US", "na settlements"}),
        (("", "uk", ""), {"eu profiles", "eu GB"}),
        ((None, None, "Settlements"), {"eu settlements", "na settlements"}),
        (("eu", "", "ads"), {"eu profiles", "eu GB", "eu DE"}),
    ],
)
async def test_only_what_is_named_is_pulled_or_starts_to_be_tracked(shop, typed, pulls):
    scope, day = Scope.parse(*typed), Window(WEEK[1], WEEK[1])

    assert await run(shop, scope, Planner.backfill) == pulls
    assert await run(shop, scope, Planner.night, Planner.backfill) == pulls
    assert await run(shop, scope, lambda planner: planner.reread(day)) == pulls

    tracked = shop.query("SELECT FROM sellerflow.sources")
    assert len(tracked) == len([name for name in pulls if "profiles" not in name])


@pytest.mark.parametrize("api", ["v3", "v1"])
async def test_the_rest_keeps_its_verdicts_its_rows_and_its_open_reports(shop, api):
    shop.configure(ads={"api": api, "retries": 0}, accounts={"na": {"settlements": False}})
    await shop.night()
    shop.skip_to(9)
    shop.amazon.ads.queue_time = timedelta(hours=1)
    await shop.night()
    shop.skip_to(10, days=0)
    shop.clock.advance_to(shop.clock.now() + timedelta(minutes=50))
    stale, asked = await shop.stale(), len(shop.amazon.ads.reports)

    await run(shop, Scope(marketplace="DE"), Planner.backfill)

    assert (await shop.stale()).keys() == stale.keys()
    assert not failures(await shop.backfill())
    assert len(shop.amazon.ads.reports) == asked
    week = (date(2026, 10, 27), date(2026, 11, 2))
    assert shop.truth(*week).items() <= shop.stored().items()
    assert shop.query("SELECT FROM sellerflow.ad_profiles WHERE vanished_at IS NOT NULL") == []


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (("ue", "", ""), "no account 'ue'. The settings have eu, na"),
        (("", "", "add"), "no source 'add'. The sources are ads, settlements"),
        (("", "Germany", ""), "no marketplace 'GERMANY' in the settings. Choose from GB, DE, US"),
        (("na", "DE", ""), "no marketplace 'DE' in account na. Choose from US"),
        (("", "GB", "settlements"), "eu settlements (only as a whole, with no marketplace)"),
        (("", "DE", ""), "nothing is pulled for 'DE'. The settings pull eu ads (GB); "),
        (("na", "", "settlements"), "nothing is pulled for 'na settlements'"),
    ],
)
def test_a_scope_that_would_pull_nothing_is_refused_with_the_choices(shop, typed, message):
    shop.configure(accounts={"eu": {"ads": {"skip": ["DE"]}}, "na": {"settlements": False}})

    with pytest.raises(BadInput) as refusal:
        check_scope(Scope.parse(*typed), shop.settings)

    assert message in str(refusal.value)


def test_a_marketplace_says_that_it_leaves_settlements_out(shop):
    (note,) = left_out_notes(Scope(marketplace="DE"), shop.settings)

    assert note.startswith("Not read: settlements")
    assert not left_out_notes(Scope(marketplace="DE", source="ads"), shop.settings)
    assert not left_out_notes(Scope(source="ads"), shop.settings)


def test_the_help_names_every_source(sellerflow):
    for command in ("nightly", "backfill"):
        about = sellerflow(command, "--help").stdout.partition("--source")[2].partition("--help")[0]
        assert all(name in about for name in CONNECTORS)


async def test_rows_read_are_told_from_rows_changed_even_in_a_pull_that_fails(shop):
    def added_up(outcomes):
        return sum(each.result.rows for each in outcomes), sum(each.result.changed for each in outcomes)

    shop.configure(settlements={"history_days": 7})
    shop.amazon.trade.orders_per_day = 8
    del shop.values["accounts"]["na"]
    first = added_up(await shop.night())
    ((stored,),) = shop.query(
        "SELECT (SELECT count(*) FROM raw.ad_spend_daily) + (SELECT count(*) FROM raw.settlement_events)"
    )
    assert first == (stored, stored)

    await shop.night()
    shop.query(
        "UPDATE raw.ad_spend_daily SET campaign_name = 'x' WHERE ctid = (SELECT min(ctid) FROM raw.ad_spend_daily)"
    )
    shop.query("DELETE FROM raw.settlement_events WHERE ctid = (SELECT min(ctid) FROM raw.settlement_events)")
    shop.amazon.ads.restated_days = 0
    read, changed = added_up(await shop.backfill(Window(*WEEK)))
    assert changed >= 2 and read > 100
    assert added_up(await shop.backfill(Window(*WEEK))) == (read, 0)

    shop.amazon.faults.add("list_transactions", "error", times=1, status=400)
    async with shop.runtime() as runtime:
        (pull,) = (await Planner(runtime, Scope("eu", "", "settlements")).reread(Window(*WEEK))).pulls
        with pytest.raises(Refused):
            await pull.run()
    assert pull.result.days == 6 and pull.result.rows


def test_every_cause_comes_before_an_alert_cuts_the_text():
    errors = [ReportPending("still queued"), AuthRejected("the token is revoked"), Refused("a bad column")]
    name = "eu DE SP campaigns 2026-10-26 to 2026-11-01"

    lines = describe_failures([Outcome(name, error=error) for error in errors for _ in range(36)])

    assert [line.partition(" [")[0] for line in lines] == [str(error) for error in (*errors[1:], errors[0])]
    assert all(line.endswith(f"{name} and 32 more]") for line in lines)

from dataclasses import replace
from datetime import timedelta
from unittest.mock import AsyncMock

import pytest

from sellerflow.core.days import Window
from sellerflow.errors import Throttled
from sellerflow.ingest.daily.pull import DailyPull
from sellerflow.sources.settlements.connector import SOURCE
from tests.support.settlements import (
    assert_settlements_match_sandbox,
    covered,
    day_being_asked,
    days_ago,
    days_asked,
    stored,
)
from tests.support.shop import failures


def nothing(*_):
    return {"transactions": []}


@pytest.mark.slow
async def test_first_night_loads_ninety_days_to_the_cent_within_one_ad_queue_wait(open_shop, clock):
    shop = open_shop({"eu": ["DE", "GB"], "na": ["US"]}, apis=["sp_api"], settlements={"history_days": 90})
    shop.amazon.sp_api.finances.orders_per_day = 1
    began = clock.now()
    outcomes = await shop.night()
    assert [(outcome.name, outcome.error) for outcome in outcomes] == [
        ("eu settlements", None),
        ("na settlements", None),
    ]
    assert_settlements_match_sandbox(shop, days_ago(shop, 90))
    assert clock.now() - began < timedelta(minutes=4)
    assert shop.amazon.count("list_transactions") == shop.amazon.count("list_transactions", 200) == 2 * 91
    assert not await shop.stale()


async def test_settlements_add_nothing_to_a_night_of_ad_reports(open_shop, clock):
    shop = open_shop(apis=["ads", "sp_api"], settlements={"history_days": 30})
    shop.amazon.sp_api.finances.orders_per_day = 1
    began = clock.now()
    assert not failures(await shop.night())
    assert clock.now() - began == timedelta(minutes=15)
    assert len(covered(shop)) == 30


async def test_todays_part_is_stored_and_is_not_a_covered_day(shop, finances):
    finances.lag, finances.orders_per_day = timedelta(), 20
    await shop.night()
    assert max(day for *_, day in stored(shop)) == days_ago(shop, 0)
    assert covered(shop) == set(Window(days_ago(shop, 7), days_ago(shop, 1)))


@pytest.mark.parametrize("minute", [0, 1, 5, 6])
async def test_a_night_at_midnight_asks_for_nothing_too_recent(shop, clock, minute):
    shop.configure(settlements={"history_days": 3, "lookback_days": 3})
    shop.skip_to(0)
    clock.advance(minutes=minute)
    assert not failures(await shop.night())
    assert max(covered(shop)) == days_ago(shop, 2 if minute < 5 else 1)
    assert not await shop.stale()


@pytest.mark.slow
async def test_a_deferred_sale_and_its_release_count_once_and_its_day_is_read_until_then(shop, finances):
    shop.configure(settlements={"lookback_days": 1, "history_days": 3})
    finances.deferred_share, finances.orders_per_day = 1, 2
    first = days_ago(shop, 3)
    asked = []
    for _ in range(12):
        assert not failures(await shop.night())
        assert_settlements_match_sandbox(shop, first)
        held = shop.query("SELECT 1 FROM raw.settlement_events WHERE day = %s AND status = 'DEFERRED'", first)
        asked.append((first in days_asked(shop), bool(held)))
        shop.skip_to(6)
    assert [again for again, _ in asked[1:]] == [held for _, held in asked[:-1]]
    assert asked[4] == (True, True) and asked[-1] == (False, False)
    pair = shop.query(
        "SELECT transaction_id, release_transaction_id FROM raw.settlement_events WHERE day = %s"
        " AND release_transaction_id IN (SELECT transaction_id FROM raw.settlement_events)",
        first,
    )[0]
    for view, kept in (("accrual", pair[0]), ("cash", pair[1])):
        found = shop.query(
            f"SELECT transaction_id FROM analytics.settlements_{view} WHERE transaction_id IN (%s, %s)", *pair
        )
        assert found == [(kept,)]


async def test_after_an_outage_a_backfill_also_reads_the_days_that_were_not_final(shop, finances):
    finances.deferred_share = 0
    shop.configure(settlements={"history_days": 8, "lookback_days": 3})
    first = days_ago(shop, 8)
    await shop.night()
    shop.skip_to(6, days=6)
    assert "settlements eu transactions" in await shop.stale()
    assert not failures(await shop.backfill())
    assert_settlements_match_sandbox(shop, first)
    assert not await shop.stale()


async def test_backfill_with_no_gap_calls_nobody_and_with_one_reads_only_that(shop, clock):
    await shop.night()
    calls = shop.amazon.count("*")
    clock.advance(hours=1)
    assert await shop.backfill() == []
    assert shop.amazon.count("*") == calls
    days_asked(shop)
    shop.skip_to(1)
    await shop.backfill()
    assert days_asked(shop) == [days_ago(shop, 1)]


async def test_a_night_leaves_a_long_history_to_backfill_and_says_so(shop):
    shop.configure(settlements={"history_days": 40, "gap_time": "30s"})
    shop.amazon.sp_api.finances.orders_per_day = 1
    (outcome,) = await shop.night()
    # Of 41 days, the burst reads 10, and one more is begun every two seconds.
    assert "`sellerflow backfill` will read the remaining 16 days" in outcome.result.note
    assert not failures(await shop.backfill())
    assert_settlements_match_sandbox(shop, days_ago(shop, 40))


async def test_dates_read_a_range_again_and_say_what_is_out_of_reach(shop):
    await shop.backfill(old := Window(days_ago(shop, 200), days_ago(shop, 199)))
    assert covered(shop) == set(old)
    assert "never loaded" in (await shop.stale())["settlements eu transactions"].reason
    days_asked(shop)
    await shop.backfill(Window(days_ago(shop, 1), days_ago(shop, -2)))
    assert days_asked(shop) == [days_ago(shop, 0), days_ago(shop, 1)]
    assert shop.notes == ["Not read: settlements of 2026-11-03 to 2026-11-04, which has not begun in UTC."]


async def test_empty_pages_with_a_token_and_rows_out_of_order_all_load(shop, finances):
    finances.page_size, finances.empty_pages = 2, 2
    assert not failures(await shop.night())
    assert_settlements_match_sandbox(shop, days_ago(shop, 7))


async def test_throttling_that_outlasts_the_page_token_restarts_the_day_without_duplicates(shop, finances):
    finances.page_size, day, faults = 2, days_ago(shop, 5), []

    def throttle_the_second_page(_, page):
        if day_being_asked(shop) == day and not faults:
            faults.append(shop.amazon.faults.add("list_transactions", "throttle", times=8))
        return page

    finances.edit_page = throttle_the_second_page
    shop.configure(settlements={"retries": 0})
    assert not failures(await shop.night())
    assert shop.amazon.count("list_transactions", 400) == 1
    assert_settlements_match_sandbox(shop, days_ago(shop, 7))


async def test_one_throttled_account_fails_within_half_an_hour_and_stops_no_other(open_shop, clock):
    shop, began = open_shop({"eu": ["DE"], "na": ["US"]}, apis=["sp_api"]), clock.now()
    shop.amazon.faults.add("list_transactions", "throttle", account="eu")
    (failed,) = failures(await shop.night())
    assert (failed.name, type(failed.error)) == ("eu settlements", Throttled)
    assert clock.now() - began < timedelta(minutes=30)
    stale = await shop.stale()
    assert list(stale) == ["settlements eu transactions"]
    assert "429" in stale["settlements eu transactions"].last_error


async def test_a_day_that_breaks_on_a_later_page_keeps_its_rows_and_stops_no_other(shop, finances):
    await shop.night()
    first, bad = days_ago(shop, 7), days_ago(shop, 2)
    before = stored(shop)
    shop.skip_to(6)
    finances.page_size = 2

    def damage(_, page):
        return {"transactions": "?"} if day_being_asked(shop) == bad and "nextToken" not in page else page

    finances.edit_page = damage
    (failed,) = failures(await shop.night())
    assert f"could not load 1 day ({bad})" in failed.cause
    key = ("eu", "DE", "EUR", bad)
    assert stored(shop) == finances.totals(first, days_ago(shop, 0)) | {key: before[key]}


async def test_a_day_of_many_pages_gets_through_occasional_errors(shop, finances):
    finances.page_size, finances.orders_per_day = 1, 40
    fault = shop.amazon.faults.add("list_transactions", "error", probability=0.15)
    day = days_ago(shop, 5)
    assert not failures(await shop.backfill(Window(day, day)))
    assert fault.hits > 3
    assert stored(shop) == finances.totals(day, day)


async def test_pages_that_never_end_are_refused(shop, finances):
    finances.edit_page = lambda _, page: page | {"nextToken": "again"}
    (failed,) = failures(await shop.night())
    assert "could not load 8 days" in failed.cause
    assert not covered(shop)


@pytest.mark.parametrize("age", [0, 1], ids=["today's part", "a whole day"])
async def test_an_older_answer_never_replaces_a_newer_one(shop, finances, clock, age):
    shop.configure(settlements={"history_days": 3, "lookback_days": 3})
    finances.lag, finances.orders_per_day = timedelta(hours=24 * age), 20
    async with shop.runtime() as runtime:
        (stream,) = await SOURCE.streams(runtime, clock.now())
        loader = SOURCE.loader(runtime, stream)
        older = await loader.fetch(days_ago(shop, age))
        clock.advance(hours=10)
        await shop.night()
        newer = stored(shop)
        loader.fetch = AsyncMock(return_value=older)
        await DailyPull(runtime, replace(SOURCE, loader=lambda *_: loader), stream, [older.day]).run()
    assert 0 < len(older.rows) < len(finances.transactions("eu", older.day, older.day))
    assert stored(shop) == newer


async def test_dates_overrule_the_doubt_about_an_empty_answer(shop, finances):
    await shop.night()
    finances.edit_page = nothing
    await shop.night()
    (outcome,) = await shop.backfill(Window(days_ago(shop, 7), days_ago(shop, 0)))
    assert "stored rows were removed" in outcome.result.note
    assert not stored(shop) and not shop.query("SELECT 1 FROM raw.settlement_item_breakdowns")
    assert not failures(await shop.night())


async def test_a_missing_role_names_the_setting_that_turns_settlements_off(shop):
    shop.amazon.sp_api.roles["eu"].remove("Finance and Accounting")
    (failed,) = failures(await shop.night())
    assert "Finance and Accounting" in failed.cause and "accounts.eu.settlements = false" in failed.cause
    assert shop.amazon.count("list_transactions") == 1
    shop.configure(accounts={"eu": {"settlements": False}})
    assert await shop.night() == []
    assert not [verdict for verdict in (await shop.health()).verdicts if verdict.kind == "settlements"]

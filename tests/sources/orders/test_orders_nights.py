"""Which order reports are requested, and what follows when Amazon is slow, fails or has nothing."""

from collections import Counter
from datetime import UTC, timedelta

import pytest

from sellerflow.core.days import DAY, Window, last_days, start_of
from sellerflow.errors import EmptyReport, ReportFailed
from sellerflow.jobs.pruning import prune
from sellerflow.sandbox.sp_api.reports import BY_LAST_UPDATE, BY_ORDER_DATE
from sellerflow.sources.ads.connector import CONNECTOR as ADS
from sellerflow.sources.orders.connector import CONNECTOR
from tests.support.shop import failures

ROWS = "SELECT t::text FROM raw.amazon_order_lines t ORDER BY 1"
OUTCOMES = "SELECT outcome, count(*) FROM sellerflow.report_requests GROUP BY 1"


def requested(orders, report_type):
    """The times that Amazon was asked for, newest first."""
    found = [(each.start, each.end) for each in orders.reports.all.values() if each.type == report_type]
    return sorted(found, reverse=True)


def holds_the_last(orders, days):
    window = last_days(days, orders.shop.clock.now().date() - DAY)
    return orders.stored(window.start) == orders.truth(window) != {}


async def problems(shop):
    return [verdict for verdict in (await shop.health()).verdicts if verdict.state != "healthy"]


async def page_text(shop, connector=CONNECTOR):
    async with shop.runtime() as runtime:
        sections = await connector.sections(runtime, shop.clock.now())
    return " ".join(picture.description for section in sections for picture in section.pictures)


async def test_an_account_that_does_not_list_orders_is_neither_pulled_nor_judged(orders):
    orders.shop.configure(accounts={"eu": {"pull": []}})

    assert await orders.shop.night() == []

    assert orders.shop.amazon.count("*") == 0
    assert not await orders.shop.stale()


@pytest.mark.slow
async def test_two_years_come_newest_first_in_one_wait_a_run_and_the_rest_raises_no_alarm(open_orders, clock):
    orders = open_orders(apis=("ads", "sp_api"), history_days=730)
    shop, began, midnight = orders.shop, clock.now(), start_of(clock.now().date(), UTC)
    shop.configure(accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})
    shop.amazon.trade.orders_per_day = 1
    shop.amazon.ads.queue_time = orders.reports.queue_time = timedelta(minutes=14)

    assert not failures(await shop.night())

    assert clock.now() - began < timedelta(minutes=16)
    months = [(midnight - DAY * 30 * (n + 1), midnight - DAY * 30 * n) for n in range(11)]
    assert requested(orders, BY_ORDER_DATE) == months
    assert requested(orders, BY_LAST_UPDATE) == [(midnight - DAY * 3, began)]
    (notice,) = await problems(shop)
    assert (notice.state, notice.dedup_key) == ("notice", "")
    assert str(Window(began.date() - DAY * 729, began.date() - DAY * 331)) in notice.reason
    orders.reports.queue_time = timedelta()
    for left in ("orders of 39 days", ""):
        clock.advance(hours=1)
        assert not failures(await shop.backfill())
        assert left in "".join(shop.notes) and bool(left) == bool(shop.notes)
    assert holds_the_last(orders, 729)
    assert len(orders.reports.all) == 26 and shop.amazon.count("*", 429) == 0
    assert not await problems(shop)


@pytest.mark.slow
async def test_a_young_shops_night_is_one_wait_and_later_runs_confirm_its_cancelled_months(
    open_orders, clock
):
    orders = open_orders(history_days=730)
    shop, began = orders.shop, clock.now()
    shop.amazon.trade.orders_per_day = 0
    orders.reports.queue_time = timedelta(minutes=14)

    assert not failures(await shop.night())

    assert clock.now() - began < timedelta(minutes=16) and not await shop.stale()
    orders.reports.queue_time = timedelta()
    for _ in range(5):
        clock.advance(hours=1)
        assert not failures(await shop.backfill())
    assert await shop.backfill() == [] and not await problems(shop)
    assert set(Counter(requested(orders, BY_ORDER_DATE)).values()) == {2}
    assert shop.amazon.count("*", 429) == 0


async def test_old_days_raise_no_alarm_while_their_report_is_queued(orders):
    shop = orders.shop
    await shop.night()
    shop.configure(orders={"history_days": 40, "retries": 0, "poll_interval": "30m"})
    orders.reports.queue_time = timedelta(hours=1)

    assert [each.queued for each in await shop.backfill()] == [True, True]

    assert [verdict.subject for verdict in await problems(shop)] == ["older orders"]


async def test_updates_are_followed_with_an_overlap_and_across_an_outage_of_over_a_month(orders, clock):
    shop, first_night = orders.shop, start_of(clock.now().date(), UTC)
    await shop.night()
    assert any(lines[0][2] == "Pending" for lines in orders.stored().values())
    orders.reports.all.clear()
    shop.skip_to(6, days=40)

    assert not failures(await shop.night())

    newer, older = requested(orders, BY_LAST_UPDATE)
    assert (older[0], older[1]) == (first_night - DAY * 2, newer[0])
    # The days of the outage are past history_days, so their orders and the pending ones' ends came as updates.
    assert holds_the_last(orders, 47)
    assert not await shop.stale()
    orders.reports.all.clear()
    shop.skip_to(6)
    await shop.night()
    since = start_of(clock.now().date(), UTC) - DAY * 3
    assert [each.start for each in orders.reports.all.values()] == [since, since]
    assert await shop.backfill() == []


async def test_a_report_that_outlasts_the_night_is_no_ad_report_and_is_collected_by_its_id(
    open_orders, clock
):
    orders = open_orders(apis=("ads", "sp_api"), retries=0, max_wait="2h", poll_interval="1h")
    shop, orders.reports.queue_time = orders.shop, timedelta(minutes=150)
    shop.configure(accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})

    assert [each.queued for each in failures(await shop.night())] == [True, True]

    async with shop.runtime() as runtime:
        await prune(runtime)
    ads_before = await page_text(shop, ADS)
    assert {verdict.kind for verdict in await problems(shop)} == {"orders"}
    clock.advance(minutes=40)
    assert not failures(await shop.backfill())
    assert len(orders.reports.all) == 2 and holds_the_last(orders, 7)
    assert not await problems(shop)
    assert await page_text(shop, ADS) == ads_before and "14 min" in ads_before


@pytest.mark.parametrize(("away", "outcome"), [(timedelta(hours=4), "stuck"), (DAY * 31, "gone")])
async def test_a_stuck_or_forgotten_report_is_replaced(orders, clock, away, outcome):
    shop = orders.shop
    shop.configure(orders={"retries": 0, "poll_interval": "30m"})
    orders.reports.queue_time = DAY * 99
    await shop.night()
    orders.reports.queue_time = timedelta()
    clock.advance_to(clock.now() + away)

    assert not failures(await shop.backfill())

    assert dict(shop.query(OUTCOMES))[outcome] == 2
    assert shop.amazon.count("cancel_order_report", 200) == (2 if outcome == "stuck" else 0)
    assert holds_the_last(orders, 7)


async def test_a_report_that_sellerflow_cancelled_never_counts_as_empty(orders, clock):
    shop = orders.shop
    shop.configure(orders={"retries": 0, "poll_interval": "5m"})
    orders.reports.queue_time = DAY * 99
    await shop.night()
    orders.reports.queue_time = timedelta()
    clock.advance_to(clock.now() + shop.settings.orders.stuck_after)
    shop.amazon.faults.add("cancel_order_report", "lose_answer", times=2)

    assert not failures(await shop.backfill())

    assert dict(shop.query(OUTCOMES))["stuck"] == 2
    assert holds_the_last(orders, 7)


async def test_a_request_that_no_run_resumes_is_closed_and_then_pruned(orders, clock):
    shop = orders.shop
    shop.configure(orders={"retries": 0, "max_wait": "1m"})
    orders.reports.queue_time = DAY
    await shop.night()
    shop.configure(accounts={"eu": {"pull": []}})

    for days, left in ((29, [(None, 2)]), (2, [("superseded", 2)]), (101, [])):
        clock.advance(days=days)
        async with shop.runtime() as runtime:
            await prune(runtime)
        assert shop.query(OUTCOMES) == left


async def test_throttling_of_one_type_and_an_expired_link_are_waited_out(orders):
    shop, expired = orders.shop, []
    shop.amazon.faults.add("create_order_report", "throttle", product="orders", times=2)
    shop.configure(orders={"retries": 0})

    async def expire_the_first_link(response):
        if "/documents/" in response.url.path and not expired:
            expired.append(shop.amazon.expire_links())

    assert not failures(await shop.night(expire_the_first_link))

    updates, by_date = orders.reports.all.values()
    assert updates.type == BY_LAST_UPDATE and updates.created_at < by_date.created_at
    assert shop.amazon.count("download", 403) == 1 and holds_the_last(orders, 7)


@pytest.mark.parametrize("no_data", ["CANCELLED", "DONE"])
async def test_a_shop_without_orders_is_healthy(orders, no_data):
    orders.reports.no_data = no_data
    orders.answer_empty(True)

    for _ in range(2):
        assert not failures(await orders.shop.night())
        assert not await orders.shop.stale()
        orders.shop.skip_to(6)


async def test_a_shop_that_stops_selling_stays_healthy(orders, clock):
    shop, last_sale = orders.shop, orders.reports.as_of(clock.now())
    await shop.night()
    before, orders.reports.as_of = shop.query(ROWS), lambda _: last_sale

    for _ in range(2):
        shop.skip_to(6, days=4)
        assert not failures(await shop.night())

    assert [each.ending for each in orders.reports.all.values()][-2:] == ["CANCELLED"] * 2
    assert shop.query(ROWS) == before and not await shop.stale()


async def test_a_withdrawn_report_is_asked_for_again_by_the_next_run_or_at_once_if_it_is_suspect(orders):
    shop, reports = orders.shop, orders.reports
    reports.ending = lambda _: "CANCELLED" if len(reports.all) < 2 else None
    assert not failures(await shop.night())
    assert len(reports.all) == 2 and not orders.stored()

    assert not failures(await shop.backfill())

    assert holds_the_last(orders, 7) and await shop.backfill() == []
    reports.all.clear()
    shop.skip_to(6)
    assert not failures(await shop.night())
    assert len(reports.all) == 4 and holds_the_last(orders, 7)


async def test_only_a_persons_reread_with_a_finished_report_removes_orders(orders, clock):
    shop, yesterday = orders.shop, clock.now().date() - DAY
    await shop.night()
    before = shop.query(ROWS)
    orders.answer_empty(True)
    clock.advance(minutes=1)
    assert [type(each.error) for each in await shop.night()] == [EmptyReport] * 2
    shop.configure(orders={"history_days": 9, "lookback_days": 1})
    assert [type(each.error) for each in await shop.backfill()] == [EmptyReport], "a gap stays while in doubt"

    assert not failures(await shop.backfill(Window(yesterday, yesterday)))
    assert shop.query(ROWS) == before, "a cancelled report removes nothing"

    orders.reports.no_data = "DONE"
    (outcome,) = await shop.backfill(Window(yesterday, yesterday + DAY))
    assert f"{len(before) - len(shop.query(ROWS))} stored rows were removed" in outcome.result.note
    assert orders.stored(yesterday) == {} != orders.stored()
    assert shop.notes == [f"Not read: orders of {yesterday + DAY}, which has not ended in UTC."]


async def test_a_failed_reports_file_is_quoted_and_never_loaded_and_backfills_pause(orders, clock):
    shop, reports = orders.shop, orders.reports
    await shop.night()
    before = shop.query(ROWS)
    shop.configure(orders={"history_days": 9, "retries": 5})
    reports.ending, reports.fatal_text = lambda _: "FATAL", '{"errorDetails": "Zeitraum ungültig"}'

    (failure,) = await shop.backfill()

    assert isinstance(failure.error, ReportFailed)
    assert f'FATAL, and Amazon says "{reports.fatal_text}"' in failure.cause
    assert shop.query(ROWS) == before
    assert [verdict.last_error for verdict in (await shop.stale()).values()] == [failure.cause]
    assert "Missing 2 days" in await page_text(shop)
    assert await shop.backfill() == [] and "after six failed reports" in shop.notes[0]


async def test_backfills_also_pause_when_a_cancelled_report_cannot_be_confirmed(open_orders):
    orders = open_orders(retries=5)
    orders.answer_empty(True)
    await orders.shop.night()
    orders.shop.clock.advance(hours=1)
    orders.reports.ending = lambda report: "FATAL" if report.type == BY_ORDER_DATE else None

    assert len(failures(await orders.shop.backfill())) == 1

    assert await orders.shop.backfill() == []

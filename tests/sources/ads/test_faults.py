"""What Amazon is known to do to a v3 report, and the right result of each."""

import gzip
import itertools
import random
from datetime import date, timedelta
from decimal import Decimal

import pytest

from sellerflow.core.days import Window
from sellerflow.errors import EmptyReport, MalformedReport, Refused, Throttled
from tests.sources.ads.helpers import ONE_CAMPAIGN, ONLY_SP, USUAL_QUEUE, shared_runtime, with_short_queue
from tests.support.shop import failures

pytestmark = pytest.mark.slow

WEEK = (date(2026, 10, 26), date(2026, 11, 1))


@pytest.fixture
def shop(open_shop):
    """One source, SP in Germany."""
    shop = with_short_queue(open_shop())
    shop.configure(accounts=ONLY_SP)
    return shop


async def hourly_backfills(shop, hours):
    async with shared_runtime(shop):
        for _ in range(hours):
            shop.clock.advance_to(shop.clock.now().replace(minute=0, second=0) + timedelta(hours=1))
            await shop.backfill()


async def test_a_report_that_outlasts_the_run_is_loaded_later_by_its_id(shop, clock):
    shop.configure(ads={"poll_interval": "30m"})
    shop.amazon.ads.queue_time = timedelta(hours=2)
    (failure,) = failures(await shop.night())
    assert failure.queued
    assert failure.name == "eu DE SP campaigns 2026-10-26 to 2026-11-01"
    clock.advance(hours=1)

    assert not failures(await shop.backfill())

    assert shop.stored() == shop.truth(*WEEK)
    assert shop.amazon.count("create_report") == 1


async def test_a_report_that_never_leaves_the_queue_is_deleted_and_requested_anew(shop):
    shop.amazon.ads.queue_time = lambda report: None
    await shop.night()
    shop.amazon.ads.queue_time = timedelta(minutes=5)

    await hourly_backfills(shop, 1)

    (deletion,) = [call for call in shop.amazon.calls if call.operation == "delete_report"]
    assert timedelta(hours=3) <= deletion.at - shop.amazon.calls[0].at < timedelta(hours=3, minutes=6)
    assert shop.stored() == shop.truth(*WEEK)


async def test_a_steady_four_hour_queue_loads_in_the_end(shop):
    shop.configure(ads={"poll_interval": "30m"})
    shop.amazon.ads.queue_time = timedelta(hours=4)
    await shop.night()

    await hourly_backfills(shop, 4)

    assert shop.stored() == shop.truth(*WEEK)
    assert shop.amazon.count("delete_report") == 1


async def test_the_wait_for_a_stuck_report_doubles_up_to_a_day(shop):
    shop.configure(ads={"max_wait": "72h", "poll_interval": "3h", "retries": 0})
    shop.amazon.ads.queue_time = lambda report: None

    await shop.night()

    times = [
        call.at
        for call in shop.amazon.calls
        if call.operation == "create_report" and call.body["endDate"] == "2026-11-01"
    ]
    assert [(b - a) / timedelta(hours=1) for a, b in itertools.pairwise(times)] == [3, 6, 12, 24, 24]


async def test_a_stuck_report_that_cannot_be_cancelled_is_waited_for(shop):
    shop.configure(ads={"max_wait": "5h", "poll_interval": "30m"})
    shop.amazon.ads.queue_time = timedelta(hours=4)
    shop.amazon.faults.add("delete_report", "error", status=400)

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(*WEEK)
    assert shop.amazon.count("delete_report") == 1


async def test_a_stored_id_that_answers_404_is_requested_anew(shop):
    shop.configure(ads={"poll_interval": "30m"})
    shop.amazon.ads.queue_time = timedelta(hours=2)
    await shop.night()
    shop.amazon.ads.reports.clear()
    shop.amazon.ads.queue_time = timedelta(minutes=5)

    assert not failures(await shop.backfill())

    assert shop.amazon.count("get_report", status=404) == 1
    assert shop.stored() == shop.truth(*WEEK)


async def test_mondays_slow_report_does_not_replace_tuesdays_figures(shop, clock):
    shop.configure(ads={"stuck_after": "48h", "poll_interval": "15m"})
    shop.amazon.ads.queue_time = timedelta(hours=24, minutes=20)
    monday = clock.now()
    await shop.night()
    shop.skip_to(6)
    shop.amazon.ads.queue_time = timedelta(minutes=5)

    assert not failures(await shop.night())

    tuesdays = shop.truth(date(2026, 10, 27), date(2026, 11, 2))
    assert shop.truth(*WEEK, at=monday)["DE", "SP", WEEK[1]] != tuesdays["DE", "SP", WEEK[1]]
    assert shop.stored() == shop.truth(WEEK[0], WEEK[0], at=monday) | tuesdays
    assert shop.amazon.count("download") == 2


async def test_a_report_loads_although_its_access_token_ends(shop):
    shop.configure(ads={"poll_interval": "15m"})
    shop.amazon.ads.queue_time = timedelta(seconds=4000)

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(*WEEK)
    assert shop.amazon.count("token") == 2


async def test_a_425_adopts_the_named_report_with_its_own_age(shop, clock):
    shop.amazon.ads.queue_time = USUAL_QUEUE
    shop.amazon.faults.add("create_report", "lose_answer", times=1)
    began = clock.now()

    assert not failures(await shop.night())

    assert shop.amazon.count("create_report", status=425) == 1
    assert len(shop.amazon.ads.reports) == 1
    assert shop.stored() == shop.truth(*WEEK)
    assert (await shop.health()).verdicts[0].last_good == began


async def test_hours_of_429_on_sb_leave_only_sb_stale_and_it_heals(open_shop):
    shop = open_shop(ads={"poll_interval": "30s", "history_days": 20})
    shop.amazon.ads.queue_time = timedelta(minutes=1)
    fault = shop.amazon.faults.add("create_report", "throttle", product="SB")

    (failure,) = failures(await shop.night())

    assert isinstance(failure.error, Throttled)
    assert list(await shop.stale()) == ["ads eu DE SB campaigns"]
    # 92 minutes of attempts, with pauses that double from 30 seconds to 10 minutes.
    assert fault.hits == 13
    shop.amazon.faults.clear()
    await hourly_backfills(shop, 1)
    assert not await shop.stale()
    assert shop.stored() == shop.truth(date(2026, 10, 13), WEEK[1])


async def test_retry_after_is_honoured(shop):
    shop.amazon.faults.add("create_report", "throttle", times=1, retry_after=700)

    assert not failures(await shop.night())

    first, second = [call.at for call in shop.amazon.calls if call.operation == "create_report"]
    assert second - first == timedelta(seconds=700)


@pytest.mark.parametrize("hour", [0, 14, 23])
async def test_no_request_is_refused_for_retention_in_any_zone(open_shop, hour):
    shop = with_short_queue(open_shop({"na": ["US"], "fe": ["AU"]}, ONE_CAMPAIGN, ads={"history_days": 730}))
    shop.skip_to(hour)

    assert not failures(await shop.night())

    assert shop.amazon.count("create_report", status=400) == 0
    assert not await shop.stale()


async def test_a_shorter_retention_than_ours_is_followed(shop):
    detail = (
        "startDate (2026-10-26) must be equal to or after report type data retention start date (2026-10-28)"
    )
    shop.amazon.faults.add(
        "create_report", "error", times=1, status=400, body={"code": "400", "detail": detail}
    )

    assert not failures(await shop.night())

    assert shop.stored() == shop.truth(date(2026, 10, 28), WEEK[1])
    assert not await shop.stale()
    await shop.backfill()
    assert shop.amazon.count("create_report") == 2


async def test_a_400_for_a_column_is_not_retried_and_shows_amazons_detail(shop):
    detail = "configuration columns includes invalid values: (cost)"
    shop.amazon.faults.add("create_report", "error", status=400, body={"code": "400", "detail": detail})

    (failure,) = failures(await shop.night())

    assert isinstance(failure.error, Refused)
    assert detail in failure.cause
    assert shop.amazon.count("create_report") == 1


async def test_a_restated_cost_and_a_vanished_row_follow_the_second_report(shop):
    await shop.night()
    served = []

    def restate(report, rows):
        served.extend([rows[0] | {"cost": Decimal("12345678901234.57")}, *rows[2:]])
        return served

    shop.amazon.ads.edit_rows = restate

    assert not failures(await shop.night())

    stored = shop.query("SELECT date::text, campaign_id, campaign_name, cost FROM raw.ad_spend_daily")
    assert sorted(stored) == sorted(
        (r["date"], str(r["campaignId"]), r["campaignName"], r["cost"]) for r in served
    )


async def test_two_rows_with_one_key_add_up(shop):
    shop.amazon.ads.edit_rows = lambda report, rows: [*rows, rows[0] | {"cost": Decimal("0.07")}]

    await shop.night()

    true_cost = sum(t.cost for key, t in shop.amazon.ads.totals(*WEEK).items() if key[1] == "SP")
    assert shop.query("SELECT sum(cost) FROM raw.ad_spend_daily") == [(true_cost + Decimal("0.07"),)]


async def test_an_empty_report_where_spend_is_stored_is_not_believed(shop, clock):
    await shop.night()
    stored = shop.stored()
    shop.amazon.ads.edit_rows = lambda report, rows: []
    shop.skip_to(6)

    (failure,) = failures(await shop.night())
    await hourly_backfills(shop, 23)

    assert isinstance(failure.error, EmptyReport)
    assert shop.stored() == stored
    assert shop.query("SELECT max(day) FROM sellerflow.coverage") == [(WEEK[1],)]
    assert "empty" in (await shop.stale())["ads eu DE SP campaigns"].last_error
    assert shop.amazon.count("create_report") == 1 + 2

    shop.amazon.ads.edit_rows = None
    await hourly_backfills(shop, 2)
    assert not await shop.stale()


async def test_an_explicit_reread_believes_an_empty_report(shop):
    await shop.night()
    shop.amazon.ads.edit_rows = lambda report, rows: []
    await shop.night()
    await shop.night()

    outcomes = await shop.backfill(Window(*WEEK))

    assert "stored rows were removed" in outcomes[-1].result.note
    assert not shop.stored()
    assert not failures(await shop.night())


async def test_a_failed_report_is_requested_again(shop):
    shop.amazon.ads.fail_report = lambda report: not shop.amazon.ads.reports

    assert not failures(await shop.night())

    assert shop.amazon.count("create_report") == 2
    assert shop.stored() == shop.truth(*WEEK)


def rewritten(old, new):
    return lambda report, file: gzip.compress(gzip.decompress(file).replace(old, new, 1))


@pytest.mark.parametrize(
    "damage",
    [
        lambda report, file: file[:-6],
        lambda report, file: b"<Error>not gzip</Error>",
        lambda report, file: b"",
        lambda report, file: gzip.compress(gzip.decompress(file)[:-1]),
        rewritten(b"2026-10-30", b"2025-10-30"),
        rewritten(b"2026-10-30", b"2026-13-45"),
        rewritten(b'"cost":', b'"cost":"NaN","was":'),
        rewritten(b'"cost":', b'"spend":'),
        rewritten(b'"clicks":', b'"clicks":1e40,"was":'),
        rewritten(b'"campaignId":', b'"campaignId":null,"was":'),
    ],
)
async def test_a_damaged_download_changes_nothing(shop, damage):
    await shop.night()
    before = shop.stored(), shop.query("SELECT * FROM sellerflow.coverage ORDER BY day")
    shop.skip_to(6)
    shop.amazon.ads.edit_file = damage

    (failure,) = failures(await shop.night())

    assert isinstance(failure.error, MalformedReport)
    assert "Nothing stored was changed" in failure.cause
    assert (shop.stored(), shop.query("SELECT * FROM sellerflow.coverage ORDER BY day")) == before
    shop.amazon.ads.edit_file = None
    assert not failures(await shop.backfill())
    assert shop.stored() == shop.truth(WEEK[0], date(2026, 11, 2))


@pytest.mark.parametrize(
    ("operation", "kind", "options"),
    [
        ("get_report", "error", {"status": 401, "body": {"message": "Unauthorized"}}),
        ("get_report", "error", {"status": 503}),
        ("get_report", "throttle", {}),
        ("get_report", "drop", {}),
        ("get_report", "corrupt", {}),
        ("download", "truncate", {}),
        ("download", "error", {"status": 403}),
    ],
)
async def test_a_transient_fault_while_waiting_costs_no_attempt(shop, operation, kind, options):
    shop.configure(ads={"retries": 0})
    fault = shop.amazon.faults.add(operation, kind, times=1, **options)

    assert not failures(await shop.night())

    assert fault.hits == 1
    assert shop.stored() == shop.truth(*WEEK)


async def test_any_campaign_name_is_stored_as_text(shop):
    name = 'Ré "},{" \\N\t\\.\r\n\\.\n, \'; DROP TABLE x; -- 🙂'
    shop.amazon.ads.edit_rows = lambda report, rows: [
        rows[0] | {"campaignName": name + "\0", "campaignId": 2**64 - 1}
    ]

    assert not failures(await shop.night())

    assert shop.query("SELECT campaign_id, campaign_name FROM raw.ad_spend_daily") == [
        ("18446744073709551615", name)
    ]


async def test_names_made_of_quotes_escapes_and_brackets_survive_the_load(shop):
    draw = random.Random(1)
    parts = [
        '"',
        "\\",
        ",",
        "[",
        "]",
        "\n",
        "\r",
        "\t",
        "\x01",
        "\x7f",
        "n",
        "u0041",
        "null",
        ".",
        "é",
        "\u2028",
    ]
    names = ["".join(draw.choices(parts, k=draw.randint(1, 6))) for _ in range(3000)]
    shop.amazon.ads.edit_rows = lambda report, rows: [
        rows[0] | {"campaignId": number, "campaignName": name} for number, name in enumerate(names)
    ]

    assert not failures(await shop.night())

    stored = shop.query("SELECT campaign_name FROM raw.ad_spend_daily ORDER BY campaign_id::int")
    assert [row.campaign_name for row in stored] == names


async def test_a_report_with_no_cost_in_any_row_replaces_nothing(shop):
    await shop.night()
    shop.amazon.ads.edit_rows = lambda report, rows: [row | {"cost": None} for row in rows]

    (failure,) = failures(await shop.night())

    assert "no cost in any row" in failure.cause
    assert shop.stored() == shop.truth(*WEEK)


async def test_a_report_that_cannot_be_polled_is_replaced_in_the_end(shop):
    shop.amazon.ads.queue_time = USUAL_QUEUE
    shop.amazon.faults.add("get_report", "error")
    await shop.night()

    await hourly_backfills(shop, 2)

    assert shop.amazon.count("delete_report") == 1
    assert shop.amazon.count("create_report", status=200) == 2


async def test_hourly_backfills_do_not_ask_all_day_for_reports_that_fail(shop):
    shop.amazon.ads.queue_time = timedelta()
    shop.amazon.ads.fail_report = lambda report: True
    await shop.night()

    await hourly_backfills(shop, 12)

    assert shop.amazon.count("create_report") == 6
    assert "Left for the night" in shop.notes[0]
    shop.amazon.ads.fail_report = None
    assert not failures(await shop.night())


async def test_one_empty_report_after_the_ads_were_paused_does_not_alarm_for_long(shop):
    def paused(report, rows):
        return [row for row in rows if row["date"] <= "2026-10-28"]

    shop.amazon.ads.edit_rows = paused
    await shop.night()
    shop.skip_to(6)
    shop.amazon.ads.edit_rows = lambda report, rows: []
    await shop.night()
    await hourly_backfills(shop, 1)
    shop.amazon.ads.edit_rows = paused

    shop.skip_to(6)
    await hourly_backfills(shop, 2)

    assert not await shop.stale()


async def test_a_gap_that_an_old_report_will_fill_with_early_figures_is_read_again_that_night(shop):
    shop.configure(ads={"poll_interval": "30m"})
    shop.amazon.ads.queue_time = timedelta(hours=2)
    assert failures(await shop.night())
    shop.amazon.ads.queue_time = timedelta(minutes=2)
    shop.skip_to(6, days=9)
    assert not failures(await shop.night())
    assert shop.stored() == shop.truth(WEEK[0], date(2026, 11, 10))

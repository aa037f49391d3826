"""Days that were missed, and have since become older than `history_days`."""

import pytest

from sellerflow.core.days import DAY, Window
from sellerflow.health.verdict import State
from sellerflow.sandbox.sp_api.endpoints.errors import invalid
from sellerflow.sources.settlements.connector import CONNECTOR
from tests.support.settlements import (
    assert_settlements_match_sandbox,
    covered,
    day_being_asked,
    days_ago,
    days_asked,
    money,
    serve,
)
from tests.support.shop import failures

PULL = "settlements eu transactions"


@pytest.fixture
def shop(open_shop):
    shop = open_shop(apis=["sp_api"], settlements={"history_days": 3, "lookback_days": 3})
    shop.amazon.sp_api.finances.orders_per_day = 1
    shop.configure(freshness={"settlements": {"stale_after": "30d"}})
    return shop


async def notices(shop):
    health = await shop.health()
    assert health.healthy
    return {each.subject: each.reason for each in health.with_state(State.NOTICE)}


async def drawn(shop):
    async with shop.runtime() as runtime:
        sections = await CONNECTOR.sections(runtime, shop.clock.now())
    return [
        picture.description for each in sections if each.key == "settlement-gaps" for picture in each.pictures
    ]


def refuse(shop, is_refused):
    def answer(_, page):
        if is_refused(day_being_asked(shop)):
            raise invalid("Request was not valid or data requested exceeds data retention period.")
        return page

    shop.amazon.sp_api.finances.edit_page = answer


async def test_an_outage_longer_than_the_history_is_stale_until_every_day_is_healed(shop):
    first = days_ago(shop, 3)
    await shop.night()
    shop.skip_to(6, days=9)
    assert "missing 8 days (2026-11-02 to 2026-11-09)" in (await shop.stale())[PULL].reason

    shop.configure(settlements={"gap_time": "1s"})
    shop.amazon.faults.add("list_transactions", "throttle", times=1)
    await shop.night()
    left = (await shop.stale())[PULL]
    assert (left.reason, left.fix) == (
        "missing 6 days (2026-11-02 to 2026-11-07)",
        "Run `sellerflow backfill`.",
    )
    assert await drawn(shop) == ["eu. Missing 6 days (2026-11-02 to 2026-11-07)"]

    assert not failures(await shop.backfill())
    assert_settlements_match_sandbox(shop, first)
    assert (await notices(shop), await drawn(shop)) == ({}, [])


@pytest.mark.parametrize("cause", ["a person read an older day", "an earlier release reported them as lost"])
async def test_gaps_that_no_pull_owed_are_healed_without_an_alarm(shop, cause):
    await shop.night()
    await shop.backfill(Window(days_ago(shop, 7), days_ago(shop, 7)))
    if "lost" in cause:
        shop.query(
            "UPDATE sellerflow.sources SET tracked_from = %s, lost_reported_through = %s",
            days_ago(shop, 7),
            days_ago(shop, 4),
        )

    assert await notices(shop) == {
        "transactions backlog": "missing 3 days (2026-10-27 to 2026-10-29), which the next nightly runs will read"
    }
    assert not failures(await shop.night())
    assert_settlements_match_sandbox(shop, days_ago(shop, 7))
    assert await notices(shop) == {}


async def open_gap(shop, oldest, newest):
    """Load every day since `oldest` days ago, apart from those up to `newest` days ago."""
    await shop.night()
    shop.query("UPDATE sellerflow.sources SET tracked_from = %s", days_ago(shop, oldest))
    shop.query(
        "INSERT INTO sellerflow.coverage (source_id, day, requested_at, origin) "
        "SELECT id, %s::date - n, last_good_at, 'finances' FROM sellerflow.sources, generate_series(4, %s::integer) n",
        days_ago(shop, 0),
        newest - 1,
    )
    days_asked(shop)


async def test_days_that_amazon_refuses_as_too_old_are_lost_fail_no_night_and_are_asked_for_again(shop):
    await open_gap(shop, 407, 400)
    shop.amazon.sp_api.finances.kept_days = 401

    assert not failures(await shop.night())

    assert min(days_asked(shop)) == days_ago(shop, 405), "five refusals in a row are enough"
    lost = f"7 days ({days_ago(shop, 407)} to {days_ago(shop, 401)})"
    (reason,) = (await notices(shop)).values()
    assert reason.startswith(f"lost for good: {lost}")
    assert "Lost " in (await drawn(shop))[0]
    shop.amazon.sp_api.finances.kept_days = None
    assert not failures(await shop.night())
    assert covered(shop) == set(Window(days_ago(shop, 407), days_ago(shop, 1)))
    assert shop.query("SELECT retention_days FROM sellerflow.sources") == [(None,)]


@pytest.mark.parametrize(("oldest", "refused"), [(101, 100), (5, 5)])
async def test_a_refusal_is_an_error_if_an_older_day_is_given_or_the_day_is_recent(shop, oldest, refused):
    await open_gap(shop, oldest, refused)
    refuse(shop, lambda day: day == days_ago(shop, refused))

    (failed,) = failures(await shop.night())

    assert f"could not load 1 day ({days_ago(shop, refused)})" in failed.cause
    assert (await shop.stale())[PULL].reason == f"missing 1 day ({days_ago(shop, refused)})"


async def test_empty_answers_for_very_old_days_count_only_if_an_older_day_has_rows(shop):
    await open_gap(shop, 555, 541)
    oldest, with_rows = days_ago(shop, 555), days_ago(shop, 548)
    serve(shop, {with_rows: [{"transactionId": "old", "totalAmount": money(1)}]})

    assert not failures(await shop.backfill())

    assert covered(shop) == set(Window(with_rows, days_ago(shop, 1)))
    (reason,) = (await notices(shop)).values()
    assert reason.startswith(f"lost for good: 7 days ({oldest} to {with_rows - DAY})")
    days_asked(shop)
    assert not failures(await shop.backfill())
    assert len(days_asked(shop)) == 5, "days that are known to be lost are not all asked for again"

import json
from datetime import UTC, datetime, timedelta

import pytest

from sellerflow.health.verdict import State
from sellerflow.sources.settlements.connector import CONNECTOR
from sellerflow.sources.settlements.lag import Lag, measure_lag
from tests.support.settlements import days_ago, money, serve
from tests.support.simclock import SimClock

PULL, AGE = "settlements eu transactions", "settlements eu data age"
SHORT = {"history_days": 3, "lookback_days": 3}


async def nights(shop, count):
    for _ in range(count):
        shop.skip_to(6)
        await shop.night()


async def lag_of(shop):
    async with shop.runtime() as runtime:
        (account,) = await measure_lag(runtime)
    return account


async def test_a_quiet_marketplace_and_the_normal_lag_never_alarm_at_any_hour(open_shop, clock):
    shop = open_shop({"eu": ["DE", "SE"]}, apis=["sp_api"], settlements=SHORT)
    finances = shop.amazon.sp_api.finances
    finances.stop_posting("eu", "SE")
    finances.other_lag = finances.lag
    oldest = timedelta()
    for _ in range(3):
        shop.skip_to(6, days=0)
        await shop.night()
        async with shop.runtime() as runtime:
            for _ in range(23):
                clock.advance(hours=1, minutes=2)
                verdicts = await CONNECTOR.freshness(runtime, clock.now())
                assert [verdict.state for verdict in verdicts] == [State.HEALTHY] * 2
        oldest = max(oldest, clock.now() - (await lag_of(shop)).newest_posted_at)
    assert oldest > timedelta(hours=72)


async def test_a_pull_is_stale_after_26_hours_although_backfill_reads_each_new_day(shop, clock):
    assert (await shop.stale())[PULL].reason == "never loaded"
    await shop.night()
    shop.skip_to(1)
    await shop.backfill()
    shop.skip_to(8, days=0)
    assert not await shop.stale()
    clock.advance(minutes=1)
    stale = await shop.stale()
    assert list(stale) == [PULL]
    assert stale[PULL].reason == "no good pull for 26 h"


async def test_an_account_that_falls_silent_alarms_while_its_pulls_succeed(shop, finances, clock):
    shop.configure(settlements=SHORT)
    finances.stop_posting("eu", since=clock.now())
    await nights(shop, 2)
    assert not await shop.stale()
    await nights(shop, 1)
    stale = await shop.stale()
    assert list(stale) == [AGE]
    assert "freshness.settlements.accounts.eu" in stale[AGE].fix
    shop.configure(freshness={"settlements": {"accounts": {"eu": "14d"}}})
    assert not await shop.stale()


async def test_an_account_that_never_had_a_transaction_alarms_after_three_days(shop, finances):
    shop.configure(settlements=SHORT)
    finances.stop_posting("eu")
    await nights(shop, 3)
    assert not await shop.stale()
    await nights(shop, 2)
    assert (await shop.stale())[AGE].reason == "Amazon has listed no transaction at all"


async def test_lag_is_measured_from_arrivals_and_not_from_a_first_pull_or_an_outage(shop):
    listed = {}

    def arrive(name, age, hour):
        day = days_ago(shop, age)
        row = {"transactionId": name, "postedDate": f"{day}T{hour:02}:00:00Z", "totalAmount": money(1)}
        listed.setdefault(day, []).append(row)

    serve(shop, listed)
    arrive("history", 6, 0)
    await shop.night()
    assert (await lag_of(shop)).lag is None
    shop.skip_to(6)
    for name, age, hour in (("a", 2, 6), ("b", 2, 4), ("c", 3, 6)):
        arrive(name, age, hour)
    await shop.night()
    arrived = days_ago(shop, 0)
    await nights(shop, 1)
    shop.skip_to(6, days=6)
    arrive("waited in a known day", 7, 0)
    arrive("waited in a gap", 4, 0)
    await shop.night()
    measured = await lag_of(shop)
    assert len(shop.query("SELECT 1 FROM raw.settlement_events")) == 6
    assert measured.lag == Lag(transactions=3, median_hours=50, p95_hours=72, longest_hours=72)
    assert measured.by_day == {arrived: measured.lag}


class TestTheCommand:
    @pytest.fixture
    def clock(self):
        return SimClock(datetime.now(UTC) - timedelta(days=1))

    async def test_status_shows_the_measured_lag(self, shop, finances, clock, sellerflow):
        shop.configure(settlements=SHORT)
        finances.orders_per_day, finances.other_lag = 20, finances.lag
        await shop.night()
        clock.advance(hours=23)
        await shop.night()
        sellerflow.write_settings(shop.values)
        (account,) = json.loads(sellerflow("status", "--json").stdout)["settlement_lag"]
        lag = account["lag"]
        assert account["account"] == "eu"
        assert 48 <= lag["median_hours"] <= lag["p95_hours"] <= lag["longest_hours"] <= 71
        shown = sellerflow("status")
        assert shown.returncode == 0
        assert f"UTC {lag['median_hours']} h {lag['p95_hours']} h" in " ".join(shown.stdout.split())

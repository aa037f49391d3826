"""An account's rows under a new name, and what becomes of runs that have the old one."""

import asyncio
import re
from contextlib import asynccontextmanager
from datetime import timedelta

import psycopg
import pytest
import redis

from blocks.channels import send as deliver
from sellerflow.accounts.tables import account_tables
from sellerflow.alerts.live import SettingsReader, record_settings
from sellerflow.errors import BadInput, SettingsError, WarehouseError
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.feeds.send.sender import send
from sellerflow.feeds.status.overview import feed_status
from sellerflow.feeds.store.local_marks import LocalMarks
from sellerflow.feeds.store.pause import is_paused, pause
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.runtime import open_runtime
from sellerflow.settings import parse_settings
from sellerflow.settings.origin import Origin
from sellerflow.setup.account_rows import Rename, move_rows
from tests.support.shop import failures

pytestmark = pytest.mark.slow

OLD, NEW = "olden", "newer"
"""Words that nothing else in the database spells."""
WORKERS = SettingsReader.of_blocks({})
TABLES = """
    SELECT relnamespace::regnamespace || '.' || relname AS name FROM pg_class
    WHERE relkind = 'r' AND relnamespace::regnamespace::text IN ('sellerflow', 'raw', 'analytics')
"""


@pytest.fixture
def shop(open_shop, tmp_path, webhook):
    shop = open_shop(
        {"eu": ["DE"], "na": ["US"]},
        apis=["ads", "sp_api"],
        home=tmp_path / "home",
        feeds={"patch_below": 0, "read_first": False, "max_wait": 0},
        alerts={"urls": [webhook.url]},
        ads={"history_days": 2, "lookback_days": 2, "poll_interval": "15m"},
        settlements={"history_days": 4, "lookback_days": 3},
    )
    one_product = {"ads": {"skip": ["SB", "SD"]}}
    shop.configure(accounts={"eu": one_product, "na": one_product | {"settlements": False}})
    shop.amazon.sp_api.catalogue.size = 4
    shop.amazon.sp_api.finances.orders_per_day = 3
    shop.skus = shop.amazon.sp_api.catalogue.skus("eu")
    rename_in_settings(shop, OLD, "eu")
    return shop


def rename_in_settings(shop, new, old):
    shop.values["accounts"] = {
        new if name == old else name: each for name, each in shop.values["accounts"].items()
    }


async def rename(shop, old=OLD, new=NEW):
    accounts = shop.values["accounts"]
    listed = next((name for name in (old, new) if name in accounts), None)
    after = {new if name == old else name: account for name, account in accounts.items()}
    async with open_runtime(parse_settings(shop.values | {"accounts": {}}), shop.clock) as runtime:
        runtime.settings = parse_settings(shop.values | {"accounts": after})
        moved = await move_rows(runtime, Rename(old, new, listed))
    shop.values["accounts"] = after
    return moved


async def record_prices(runtime, account, prices):
    runtime.clock.advance(seconds=1)
    rows = [{"sku": sku, "marketplace": "DE", "price": each} for sku, each in prices.items()]
    return await record(runtime, account, "price", read_input(runtime, account, "price", rows))


@asynccontextmanager
async def worker(shop):
    async with open_runtime(
        shop.settings.with_origin(Origin({"accounts": "a/block"})), shop.clock
    ) as runtime:
        await record_settings(runtime, WORKERS, sending=True)
        yield runtime


async def check(runtime):
    events = []
    await check_and_alert(runtime, deliver, lambda change, verdict: events.append((change, verdict.name)))
    return events


async def fill_every_table(shop):
    """A night, an accepted feed, a held price, a feed in flight, a pause, and the alerts about them."""
    assert not failures(await shop.night())
    first, second, _, _ = shop.skus
    async with worker(shop) as runtime:
        await record_prices(runtime, OLD, {first: 20, second: 20})
        await send(runtime, OLD)
        shop.clock.advance(minutes=10)
        await send(runtime, OLD)
        assert (await record_prices(runtime, OLD, {first: 21, second: 1})).held == 1
        assert (await send(runtime, OLD)).in_flight == 1
        shop.clock.advance(minutes=10)
        await pause(runtime, [OLD])
        assert await check(runtime)


def dump(shop, *left_out):
    tables = [name for (name,) in shop.query(TABLES) if name not in left_out]
    arrays = (f"ARRAY(SELECT t::text FROM {table} t) AS t{number}" for number, table in enumerate(tables))
    (contents,) = shop.query(f"SELECT {', '.join(arrays)}")
    return dict(zip(tables, map(sorted, contents), strict=True))


def marks(shop):
    return {file.name: file.read_text() for file in (shop.settings.home / "feed-marks").iterdir()}


async def cut_a_rename_short(shop):
    waiting = "FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with psycopg.connect(shop.database) as other:
        # The last thing that the rename changes.
        other.execute("SELECT FROM sellerflow.alerts FOR UPDATE")
        renaming = asyncio.create_task(rename(shop))
        while not shop.query(f"SELECT pg_terminate_backend(pid) {waiting}"):
            assert not renaming.done()
            await asyncio.sleep(0.02)
        assert "Warehouse" in type((await asyncio.gather(renaming, return_exceptions=True))[0]).__name__


async def test_a_rename_that_is_cut_short_moves_nothing_and_the_next_changes_only_the_name(
    shop, redis_server
):
    shop.configure(redis_url=redis_server.url)
    await fill_every_table(shop)
    before, marks_before = dump(shop), marks(shop)
    await cut_a_rename_short(shop)
    assert dump(shop) == before
    del before["sellerflow.account_names"]
    assert sum(OLD in "".join(rows) for rows in before.values()) >= 20

    assert (await rename(shop)).rows > 50

    # The text of a past announcement keeps the name that the account had then.
    expected = {
        table: sorted(re.sub(f"{OLD}(?! sends)", NEW, row) for row in rows) for table, rows in before.items()
    }
    after = dump(shop, "sellerflow.account_names")
    for each in (expected, after):
        # Without the id of the transaction that wrote the row.
        each["sellerflow.feed_accounts"] = [
            re.sub(r",\d+,(?=\d+/)", ",", row) for row in each["sellerflow.feed_accounts"]
        ]
    assert after == expected
    assert marks(shop) == {name.replace(OLD, NEW): mark for name, mark in marks_before.items()}
    with redis.Redis.from_url(redis_server.url) as client:
        assert client.keys() and not client.keys(f"*{OLD}*")


async def test_every_column_that_looks_like_an_accounts_name_is_moved_or_listed_here(shop):
    async with shop.runtime() as runtime, runtime.warehouse.transaction() as session:
        moved = {f"{table.schema}.{table.name}.{table.column}" for table in await account_tables(session)}
    suspects = shop.query(
        f"SELECT name || '.' || attname FROM ({TABLES}) t JOIN pg_attribute ON attrelid = name::regclass "
        "WHERE (attname ~ 'account|owner|verdict' OR col_description(attrelid, attnum) ~* 'account''s name')"
    )

    assert {name for (name,) in suspects} - moved == {
        "raw.settlement_events.account_type",  # Amazon's own word.
        "raw.amazon_payouts.account_tail",  # Of the bank account.
        "sellerflow.touched_days.owner",  # Empty outside a transaction.
        "sellerflow.alerts.verdict",  # These two are rewritten.
        "sellerflow.problems.verdict",
    }


async def test_afterwards_nothing_is_read_or_sent_again_and_nobody_is_alerted(shop, webhook):
    shop.configure(accounts={"na": {"settlements": True}})
    await fill_every_table(shop)
    total_before = shop.query("SELECT sum(amount) FROM analytics.settlements_cash")
    webhook.accepted.clear()
    await rename(shop)
    shop.amazon.calls.clear()

    async with worker(shop) as runtime:
        assert (await check(runtime), webhook.titles) == ([], [])
        assert await is_paused(runtime, NEW)
        outcome = await send(runtime, NEW)
        (status,) = await feed_status(runtime, NEW)
        again = await record_prices(runtime, NEW, {shop.skus[0]: 21})
    assert (outcome.in_flight, outcome.held, status.restored_at, again.unchanged) == (0, 1, None, 1)
    assert shop.query("SELECT state FROM sellerflow.feed_submissions") == [("done",), ("done",)]
    assert not failures(await shop.backfill())
    assert [shop.amazon.count(each) for each in ("create_feed", "create_report", "list_transactions")] == [
        0
    ] * 3
    assert not failures(await shop.night())
    assert shop.query("SELECT sum(amount) FROM analytics.settlements_cash") >= total_before
    assert shop.query("SELECT DISTINCT account FROM raw.settlement_events ORDER BY 1") == [("na",), (NEW,)]


async def test_a_users_tables_stay_and_one_that_forbids_the_move_leaves_every_row_where_it_was(shop):
    await shop.night()
    shop.query(
        "CREATE TABLE raw.mine (LIKE raw.ad_spend_daily INCLUDING ALL); INSERT INTO raw.mine TABLE raw.ad_spend_daily;"
        "CREATE TABLE sellerflow.copy (LIKE raw.mine INCLUDING ALL); INSERT INTO sellerflow.copy TABLE raw.mine;"
        "CREATE TABLE raw.child () INHERITS (raw.ad_spend_daily); INSERT INTO raw.child TABLE raw.mine;"
        "CREATE TABLE raw.notes AS SELECT account, transaction_id FROM raw.settlement_events;"
        "ALTER TABLE raw.notes ADD CONSTRAINT noted FOREIGN KEY (account, transaction_id) "
        "REFERENCES raw.settlement_events"
    )
    before = dump(shop)

    with pytest.raises(WarehouseError, match='"noted"'):
        await rename(shop)

    assert dump(shop) == before
    assert not failures(await shop.night())
    shop.query("ALTER TABLE raw.notes DROP CONSTRAINT noted")
    contents = dump(shop)
    mine = {table: contents[table] for table in ("raw.mine", "sellerflow.copy", "raw.child", "raw.notes")}
    await rename(shop)
    assert mine.items() <= dump(shop).items()


async def test_running_it_again_moves_the_marks_that_were_left_and_keeps_later_ones(shop):
    await rename(shop)
    old, new = (LocalMarks(shop.settings.home, name) for name in (OLD, NEW))
    old.store_paused(True)
    old.store_last_seen(shop.clock.now())
    old.store_generation("token", 7)
    new.store_paused(False)
    assert new.generation("token") == 7, "as on a machine that the rename did not run on"

    assert await rename(shop) is None

    assert (new.was_paused(), new.last_seen()) == (False, shop.clock.now())
    assert not [name for name in marks(shop) if OLD in name]


async def test_a_restore_that_nobody_has_noticed_is_still_noticed(shop):
    async with shop.runtime() as runtime:
        await record_prices(runtime, OLD, {shop.skus[0]: 20})
    shop.query("UPDATE sellerflow.feed_accounts SET generation = generation")

    await rename(shop)

    async with shop.runtime() as runtime:
        assert (await send(runtime, NEW)).blocked_by["restored"] == 1


async def test_it_waits_for_a_sender_whose_feed_is_leaving(shop):
    leaving, go_on = asyncio.Event(), asyncio.Event()

    async def pause_on_create_feed(response):
        if response.request.method == "POST" and response.request.url.path.endswith("/feeds"):
            leaving.set()
            await go_on.wait()

    async with shop.runtime() as runtime:
        await record_prices(runtime, OLD, {shop.skus[0]: 20})
        runtime.http.event_hooks["response"].append(pause_on_create_feed)
        sender = asyncio.create_task(send(runtime, OLD))
        await leaving.wait()
        renaming = asyncio.create_task(rename(shop))
        while not shop.query("SELECT FROM pg_trigger WHERE tgrelid = 'sellerflow.settlement_lags'::regclass"):
            await asyncio.sleep(0.02)
        assert not (await asyncio.wait([renaming], timeout=1))[0]
        go_on.set()
        assert not (await sender).failures
        await renaming

    shop.clock.advance(minutes=10)
    async with shop.runtime() as runtime:
        await send(runtime, NEW)
    assert shop.amazon.count("create_feed") == 1
    assert shop.query("SELECT account, state FROM sellerflow.feed_submissions") == [(NEW, "done")]


async def test_a_night_that_is_running_writes_nothing_more_and_the_next_run_collects_its_reports(shop):
    shop.amazon.ads.queue_time = timedelta(minutes=20)
    night = asyncio.create_task(shop.night())
    await shop.clock.sleep(timedelta(minutes=10))
    asked = shop.amazon.count("create_report")
    await rename(shop)

    failed = failures(await night)

    assert failed and all(f"{OLD} was renamed to {NEW}" in outcome.cause for outcome in failed)
    assert OLD not in str(dump(shop, "sellerflow.account_names", "sellerflow.sources"))
    assert not failures(await shop.backfill())
    assert shop.amazon.count("create_report") == asked
    assert shop.query("SELECT DISTINCT account FROM raw.ad_spend_daily ORDER BY 1") == [("na",), (NEW,)]


async def test_a_run_that_began_earlier_can_neither_record_nor_send_nor_judge(shop, webhook):
    async with shop.runtime() as runtime:
        await record_prices(runtime, OLD, {shop.skus[0]: 20})
        await rename(shop)

        for late in (record_prices(runtime, OLD, {shop.skus[1]: 20}), send(runtime, OLD), check(runtime)):
            with pytest.raises((WarehouseError, SettingsError), match=f"{OLD} was renamed to {NEW}"):
                await late

    assert (shop.amazon.count("create_feed"), webhook.titles) == (0, [])


async def test_a_laptop_with_a_former_name_is_told_the_present_one(shop):
    laptop = shop.settings
    await rename(shop)
    await rename(shop, NEW, "third")

    with pytest.raises(SettingsError, match=f"renamed to third on 2026-11-02.*accounts rename {OLD} third"):
        async with open_runtime(laptop):
            pass


async def test_a_worker_with_the_former_name_leaves_that_account_out_and_runs_the_others(shop, webhook):
    await fill_every_table(shop)
    await rename(shop)
    rename_in_settings(shop, OLD, NEW)

    async with worker(shop) as runtime:
        assert list(runtime.settings.accounts) == ["na"]
        with pytest.raises(SettingsError, match=f"accounts rename {OLD} {NEW}"):
            await send(runtime, OLD)
        assert {change for change, _ in await check(runtime)} == {"stale"}
    assert f"accounts rename {OLD} {NEW}" in webhook.bodies[-1]

    rename_in_settings(shop, NEW, OLD)
    async with worker(shop) as runtime:
        await check(runtime)
    assert "live" not in webhook.titles[-1]


@pytest.mark.parametrize("work", ["feeds", "settlements"])
async def test_a_name_changed_by_hand_is_refused_until_the_command_has_moved_the_rows(shop, work):
    if work == "feeds":
        async with shop.runtime() as runtime:
            await record_prices(runtime, OLD, {shop.skus[0]: 20})
    else:
        del shop.values["accounts"][OLD]["ads"]
        await shop.night()
    rename_in_settings(shop, NEW, OLD)
    before = dump(shop)

    with pytest.raises(SettingsError, match=f"sellerflow accounts rename {OLD} {NEW}"):
        await shop.night()

    assert dump(shop) == before
    rename_in_settings(shop, OLD, NEW)
    assert not failures(await shop.night()), "calling it by its stored name again works too"
    rename_in_settings(shop, NEW, OLD)
    assert (await rename(shop)).rows
    assert not failures(await shop.night())


async def test_a_name_changed_by_hand_together_with_the_upgrade_is_refused_too(shop):
    await shop.night()
    shop.query(
        "DROP TABLE sellerflow.account_names; DROP FUNCTION sellerflow.refuse_former_name;"
        "DELETE FROM sellerflow.migrations WHERE name ~ '_account_names$'"
    )
    rename_in_settings(shop, NEW, OLD)

    with pytest.raises(SettingsError, match=f"sellerflow accounts rename {OLD} {NEW}"):
        await shop.night()


async def test_an_account_with_ad_rows_alone_can_be_renamed_by_hand(shop):
    del shop.values["accounts"][OLD]["sp_api"]
    await shop.night()
    async with worker(shop) as runtime:
        await check(runtime)
    rename_in_settings(shop, NEW, OLD)

    assert not failures(await shop.night())
    await rename(shop)
    assert shop.query("SELECT DISTINCT account FROM raw.ad_spend_daily ORDER BY 1") == [("na",), (NEW,)]


async def test_a_former_name_can_be_taken_back_or_given_to_another_seller(shop):
    shop.configure(accounts={"na": {"settlements": True}})
    await shop.night()
    await rename(shop)
    await rename(shop, NEW, OLD)
    assert not failures(await shop.night())
    laptop = dict(shop.values["accounts"])
    await rename(shop, OLD, "third")
    await rename(shop, "na", OLD)
    present, shop.values["accounts"] = shop.values["accounts"], {OLD: laptop[OLD]}
    assert await rename(shop, OLD, "third") is None, "a laptop that catches up moves nobody's rows"
    shop.values["accounts"] = present

    assert not failures(await shop.night())
    stores = shop.query("SELECT DISTINCT account, marketplace FROM raw.ad_spend_daily ORDER BY 1")
    assert stores == [(OLD, "US"), ("third", "DE")]


async def test_two_sellers_rows_are_never_put_under_one_name(shop):
    await shop.night()
    before = dump(shop)
    other = shop.values["accounts"].pop("na")
    with pytest.raises(BadInput, match="has rows of an account na already"):
        await rename(shop, OLD, "na")
    shop.values["accounts"] = {"na": other}
    with pytest.raises(BadInput, match="another region or seller_id"):
        await rename(shop, OLD, "na")
    with pytest.raises(BadInput, match="there is no account typo"):
        await rename(shop, "typo", "na")

    assert dump(shop) == before


async def test_a_seller_who_went_on_under_a_second_name_gets_one_set_of_rows(shop, monkeypatch):
    """As an earlier release allowed: the settlements stayed behind, and the feeds started afresh."""
    monkeypatch.setattr("sellerflow.feeds.record.prices.LARGE", 1)
    first, second, _, _ = shop.skus
    await shop.night()
    async with shop.runtime() as runtime:
        await record_prices(runtime, OLD, {first: 20, second: 20})
    as_of = shop.query(second_as_of := f"SELECT wanted_as_of FROM analytics.listings WHERE sku = '{second}'")
    shop.clock.advance(minutes=1)
    rename_in_settings(shop, NEW, OLD)
    shop.query(
        f"INSERT INTO sellerflow.account_names SELECT '{NEW}', seller "
        f"FROM sellerflow.account_names WHERE name = '{OLD}'"
    )
    async with shop.runtime() as runtime:
        await record_prices(runtime, NEW, {first: 22})
        await send(runtime, NEW)
    (refused,) = failures(await shop.night())
    assert f"sellerflow accounts rename {OLD} {NEW}" in refused.cause

    assert (await rename(shop)).held == 1
    assert shop.query(second_as_of) == as_of

    assert not failures(await shop.night())
    async with shop.runtime() as runtime:
        outcome = await send(runtime, NEW)
        assert (await feed_status(runtime, NEW))[0].restored_at is None
    assert (outcome.held, shop.amazon.count("create_feed")) == (1, 1)
    assert shop.amazon.sp_api.catalogue.price("eu", first, "DE") == 22
    assert OLD not in str(
        dump(shop, "sellerflow.account_names", "sellerflow.sources", "sellerflow.feed_items")
    )

"""The stored sums follow their inputs in the same transaction, whoever writes them."""

import asyncio
from contextlib import aclosing

import psycopg
import pytest

from sellerflow.setup.account_rows import Rename, move_rows
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import migrate
from tests.profit.profit_data import add_profile, add_spend, assert_identities, sale_sql
from tests.support.services import query
from tests.warehouse.old_schemas import reset_to

EVENTS = "raw.settlement_events"
LATE = sale_sql("a", "2026-10-20 23:30Z")
PROFILE = "INSERT INTO sellerflow.ad_profiles VALUES ('1', 'eu', 'DE', 'EUR', 'Europe/Berlin', 'seller')"


def sales(database):
    rows = query(database, "SELECT date, sum(sales) FROM analytics.profit_by_sku_daily GROUP BY 1")
    assert not query(database, "TABLE sellerflow.touched_days")
    return {row.date.day: row.sum for row in rows}


def test_each_kind_of_write_changes_the_sums(database):
    query(database, sale_sql("a", status="DEFERRED_RELEASED") + sale_sql("b", "2026-10-25 12:00Z"))
    own_line = "INSERT INTO raw.settlement_breakdowns (account, transaction_id, line_number, path, amount)"
    for statement, expected in [
        (f"UPDATE {EVENTS} SET release_transaction_id = 'b' WHERE transaction_id = 'a'", {20: 10}),
        (f"UPDATE {EVENTS} SET release_transaction_id = NULL", {20: 10, 25: 10}),
        (f"UPDATE {EVENTS} SET paired_transaction_id = 'a' WHERE transaction_id = 'b'", {20: 10}),
        (f"UPDATE {EVENTS} SET paired_transaction_id = NULL, release_transaction_id = 'b'", {20: 10}),
        (f"DELETE FROM {EVENTS} WHERE transaction_id = 'a'", {25: 10}),
        (f"UPDATE {EVENTS} SET day = day + 1, posted_at = posted_at + interval '1 day'", {26: 10}),
        ("UPDATE raw.settlement_item_breakdowns SET amount = 8", {26: 8}),
        ("TRUNCATE raw.settlement_item_breakdowns", {26: 0}),
        (f"{own_line} VALUES ('eu', 'b', 1, '{{Sales,ProductCharges}}', 9)", {26: 9}),
        ("UPDATE raw.settlement_items SET sku = 'CUP'", {26: 9}),
    ]:
        query(database, statement)
        assert sales(database) == expected, statement
    assert_identities(database)
    assert query(database, "SELECT sku, units FROM analytics.profit_by_sku_daily") == [("CUP", 1)]

    query(database, f"TRUNCATE {EVENTS} CASCADE")
    assert sales(database) == {}


def test_a_sku_that_is_too_long_for_an_index_is_cut_and_stops_no_load(database):
    long = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)"
    query(database, LATE.replace("'MUG'", long))

    assert query(database, "SELECT length(sku), sales FROM analytics.profit_by_sku_daily") == [(500, 10)]


def test_days_are_cut_again_when_the_stores_zone_appears_changes_or_goes(database):
    query(database, LATE)
    add_profile(database, "0", type="vendor")
    assert sales(database) == {20: 10}
    add_profile(database)
    assert sales(database) == {21: 10}
    add_profile(database, "2", "UTC")
    query(database, "UPDATE sellerflow.ad_profiles SET vanished_at = now() WHERE profile_id = '1'")
    assert sales(database) == {20: 10}
    query(database, "DELETE FROM sellerflow.ad_profiles WHERE profile_id = '2'")
    assert sales(database) == {21: 10}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (LATE, sale_sql("b", price=5), {20: 15}),
        (LATE + f"UPDATE {EVENTS} SET release_transaction_id = 'b'", sale_sql("b", "2026-10-25 12:00Z"), {20: 10}),
        (LATE, PROFILE, {21: 10}),
    ],
    ids=["one day", "a release", "a zone"],
)  # fmt: skip
async def test_of_two_writers_at_once_the_second_waits_and_sees_the_first(database, first, second, expected):
    with psycopg.connect(database) as connection:
        connection.execute(first)
        other = asyncio.create_task(asyncio.to_thread(query, database, second))
        while not (other.done() or query(database, "SELECT FROM pg_locks WHERE NOT granted")):
            await asyncio.wait([other], timeout=0.01)
        assert sales(database) == {}
    await other

    assert sales(database) == expected


def test_a_role_that_may_only_delete_transactions_keeps_the_sums_right_and_a_rollback_undoes_both(database):
    query(database, LATE + sale_sql("b", price=5))
    with psycopg.connect(database) as connection, connection.transaction(force_rollback=True):
        connection.execute(f"""
            CREATE ROLE cleaner; GRANT USAGE ON SCHEMA raw TO cleaner; GRANT SELECT, DELETE ON {EVENTS} TO cleaner;
            SET LOCAL ROLE cleaner; DELETE FROM {EVENTS} WHERE amount = 10; SET CONSTRAINTS ALL IMMEDIATE; RESET ROLE
        """)
        assert connection.execute("SELECT sales FROM analytics.profit_by_sku_daily").fetchall() == [(5,)]
    assert sales(database) == {20: 15}


async def test_a_rename_takes_the_sums_and_the_settings_along(shop):
    await shop.health()
    add_profile(shop.database)
    shop.query(LATE + """INSERT INTO sellerflow.profit_settings VALUES ('eu', '{"DE": 0.25}', false, 0)""")
    async with shop.runtime() as runtime:
        await move_rows(runtime, Rename("eu", "europe", None))

    assert shop.query("SELECT account FROM analytics.profit_by_sku_daily") == [("europe",)]
    assert sales(shop.database) == {21: 8}


@pytest.mark.unmigrated
async def test_an_upgrade_adds_up_what_is_stored_and_only_appends_to_the_older_views(database):
    reset_to(database, 11)
    add_profile(database)
    add_spend(database, "2026-10-21", "SP", 3, [("a", "MUG", 2)])
    query(database, LATE + sale_sql("b", "2026-10-25 12:00Z") + sale_sql("c", "2025-01-02 12:00Z", 7))
    query(database, f"UPDATE {EVENTS} SET release_transaction_id = 'b' WHERE transaction_id = 'a'")
    views = ("settlements_cash", "settlements_accrual", "ad_performance_daily", "campaign_performance_daily")
    select = "SELECT * FROM analytics.{} ORDER BY 1, 2"
    before = {view: query(database, select.format(view)) for view in views}

    async with aclosing(Warehouse(database)) as warehouse:
        await migrate(warehouse)

    assert sales(database) == {2: 7, 21: 10}
    assert_identities(database)
    for view, rows in before.items():
        assert [row[: len(rows[0])] for row in query(database, select.format(view))] == rows

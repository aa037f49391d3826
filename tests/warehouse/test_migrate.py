import asyncio
import re
import socket
from contextlib import aclosing
from importlib.metadata import version

import pytest
from psycopg.sql import SQL

from sellerflow.errors import WarehouseError
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import Migration, migrate, migrations
from tests.support.services import query


async def run_migrations(database):
    async with aclosing(Warehouse(database)) as warehouse:
        await migrate(warehouse)


@pytest.mark.unmigrated
async def test_several_workers_at_once_apply_each_migration_once(database):
    await asyncio.gather(*(run_migrations(database) for _ in range(4)))

    applied = query(database, "SELECT name FROM sellerflow.migrations WHERE name ~ '^[0-9]' ORDER BY name")
    assert [row.name for row in applied] == [migration.name for migration in migrations()]


@pytest.mark.parametrize("migrated_first", [False, True])
@pytest.mark.unmigrated
async def test_somebody_elses_table_is_left_untouched(database, migrated_first):
    if migrated_first:
        await run_migrations(database)
    query(
        database,
        "CREATE SCHEMA IF NOT EXISTS raw; DROP TABLE IF EXISTS raw.ad_spend_daily CASCADE;"
        "CREATE TABLE raw.ad_spend_daily (day date PRIMARY KEY, spend int);"
        "INSERT INTO raw.ad_spend_daily VALUES ('2026-01-01', 7)",
    )

    with pytest.raises(WarehouseError, match=r"not sellerflow's.*RENAME TO ad_spend_daily_old"):
        await run_migrations(database)

    assert query(database, "SELECT spend FROM raw.ad_spend_daily") == [(7,)]
    assert query(database, "SELECT to_regnamespace('sellerflow') IS NOT NULL AS made") == [(migrated_first,)]


@pytest.mark.unmigrated
async def test_the_advised_rename_lets_the_migration_through(database):
    query(database, "CREATE SCHEMA raw; CREATE TABLE raw.ad_spend_daily (day date PRIMARY KEY)")
    query(database, "ALTER TABLE raw.ad_spend_daily RENAME TO ad_spend_daily_old")

    await run_migrations(database)

    assert query(database, "SELECT count(campaign_id) FROM raw.ad_spend_daily") == [(0,)]


async def test_a_database_of_a_newer_release_is_refused(database):
    await run_migrations(database)
    query(database, "INSERT INTO sellerflow.migrations VALUES ('9999_future')")

    with pytest.raises(WarehouseError, match="Upgrade this installation"):
        await run_migrations(database)


async def test_the_refusal_and_its_alert_say_who_migrated(shop, sellerflow, webhook):
    database = shop.database
    for count in (1, 2):
        async with aclosing(Warehouse(database)) as warehouse:
            await migrate(
                warehouse, [*migrations(), *(Migration(f"999{n}_future", "SELECT") for n in range(count))]
            )
    shop.configure(alerts={"urls": [webhook.url]})
    sellerflow.write_settings(shop.values)

    result = sellerflow("freshness")

    who = rf"version {version('sellerflow')}, run by \S+ on {socket.gethostname()} at [-\d]+ [:\d]+ UTC"
    for text in (result.stderr, *webhook.bodies):
        assert re.search(rf"({who}).*9991_future.*Upgrade this installation", text)
    assert (result.returncode, len(webhook.bodies)) == (1, 1)
    # Version 0.1.0 prints the last name that it does not know.
    assert re.fullmatch(who, max(row.name for row in query(database, "TABLE sellerflow.migrations")))


@pytest.mark.unmigrated
async def test_a_migration_that_fails_is_named_and_changes_nothing(database):
    async with aclosing(Warehouse(database)) as warehouse:
        with pytest.raises(WarehouseError, match="migration 9999_broken failed, and nothing was changed"):
            await migrate(warehouse, [*migrations(), Migration("9999_broken", "TABLE absent")])

    assert query(database, "SELECT to_regnamespace('sellerflow')") == [(None,)]


async def test_a_connection_that_died_while_idle_is_replaced(database):
    async with aclosing(Warehouse(database)) as warehouse:
        first = await warehouse.fetch_one(SQL("SELECT pg_backend_pid() AS pid"))
        query(database, "SELECT pg_terminate_backend(%s, 5000)", first.pid)

        assert await warehouse.fetch_one(SQL("SELECT pg_backend_pid() AS pid")) != first


async def test_every_table_has_a_primary_key_as_a_publication_for_all_tables_requires(database):
    await run_migrations(database)
    tables = query(
        database,
        "SELECT c.oid::regclass::text, EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p') "
        "FROM pg_class c WHERE relkind IN ('r', 'p') "
        "AND relnamespace::regnamespace::text IN ('sellerflow', 'raw', 'analytics')",
    )
    assert len(tables) > 25 and [name for name, keyed in tables if not keyed] == []

"""Roles that do not own the tables, through an upgrade."""

import pytest

from sellerflow.profit.statement import read_statement, usual_window
from sellerflow.report.contents import read_report
from sellerflow.warehouse.migrate import migrations
from tests.support.services import query
from tests.support.shop import failures
from tests.warehouse.old_schemas import FIRST_RELEASE, reset_to
from tests.warehouse.test_users_objects import migrate_to


def as_role(database, role):
    return f"{database}{'&' if '?' in database else '?'}user={role}"


@pytest.mark.slow
@pytest.mark.unmigrated
async def test_a_second_role_runs_every_source_after_an_upgrade_and_a_reader_gains_nothing(open_shop):
    shop = open_shop(apis=("ads", "sp_api"), reporting_currency="GBP")
    shop.configure(
        accounts={"eu": {"pull": ["orders", "fba_stock", "payouts"]}},
        orders={"history_days": 2},
        database_url=as_role(shop.database, "Runner"),
    )
    reset_to(shop.database, FIRST_RELEASE)
    shop.query("""
        CREATE ROLE "Runner" LOGIN; GRANT USAGE ON SCHEMA sellerflow, raw, analytics TO "Runner";
        GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA sellerflow, raw, analytics TO "Runner";
        CREATE ROLE dashboard LOGIN; GRANT USAGE ON SCHEMA analytics TO dashboard;
        GRANT SELECT ON ALL TABLES IN SCHEMA analytics TO dashboard;
        CREATE TABLE raw.seller_sku_costs AS SELECT 'theirs' AS secret
    """)
    await migrate_to(shop.database, migrations())

    assert not failures(await shop.night())
    assert not await shop.stale()
    async with shop.runtime() as runtime:
        statement = await read_statement(runtime, "sku", usual_window(runtime))
        await read_report(runtime)

    assert statement.parts[0].currency == "GBP" and statement.uncosted
    assert shop.query(
        "SELECT has_table_privilege('Runner', 'raw.seller_sku_costs', 'SELECT') AS theirs,"
        " has_table_privilege('dashboard', 'analytics.profit_by_sku_daily', 'SELECT')"
    ) == [(False, False)]
    shop.query("GRANT SELECT ON ALL TABLES IN SCHEMA analytics TO dashboard")
    for (view,) in shop.query("SELECT viewname FROM pg_views WHERE schemaname = 'analytics'"):
        rows = query(as_role(shop.database, "dashboard"), f"SELECT v::text FROM analytics.{view} v")
        assert set(rows) == set(shop.query(f"SELECT v::text FROM analytics.{view} v"))

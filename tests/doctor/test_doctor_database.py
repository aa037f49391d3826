"""What `doctor` says of the database's role."""

import re
from contextlib import aclosing

import pytest
from psycopg.conninfo import conninfo_to_dict

from sellerflow.doctor.local import check_database_and_alerts
from sellerflow.runtime import open_runtime
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import migrate, migrations
from tests.support.services import query
from tests.support.shop import failures

pytestmark = pytest.mark.slow


@pytest.fixture
def role(shop, database):
    """A role with no right but to connect, which the shop uses."""
    name = conninfo_to_dict(database)["dbname"]
    query(database, f"CREATE ROLE {name} LOGIN; REVOKE TEMPORARY ON DATABASE {name} FROM PUBLIC")
    shop.configure(database_url=f"{database}&user={name}")
    return name


@pytest.fixture
def shop(open_shop):
    return open_shop(apis=("ads", "sp_api"), settlements={"history_days": 3, "lookback_days": 3})


async def run_doctor(shop):
    return await check_database_and_alerts(shop.settings, 60, lambda _: None)


async def follow_the_advice(shop):
    finding = (await run_doctor(shop))["database"]
    assert finding.result == "failed"
    shop.query(re.search("`(.*?)`", finding.fix)[1])
    return finding


async def migrate_as_administrator(database, count=None):
    async with aclosing(Warehouse(database)) as warehouse:
        await migrate(warehouse, migrations()[:count])


async def test_the_rights_that_it_asks_for_are_enough_for_a_night_and_for_feeds(
    merchant, shop, database, role
):
    query(database, "REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA sellerflow FROM PUBLIC")
    query(database, "REVOKE SELECT ON pg_locks FROM PUBLIC")

    await follow_the_advice(shop)

    finding = (await run_doctor(shop))["database"]
    assert (
        finding.result == "warning" and "does not own" in finding.detail and "next upgrade" in finding.detail
    )
    assert not failures(await shop.night())
    merchant.values["database_url"] = shop.values["database_url"]
    merchant.set()
    async with open_runtime(merchant.runtime.settings, merchant.clock) as merchant.runtime:
        await merchant.stock({merchant.sku: 0})
        await merchant.prices(9)
        await merchant.send()
        await merchant.audit()
        assert (merchant.quantity(), merchant.price()) == (0, 9) and await merchant.explain()


@pytest.mark.unmigrated
async def test_each_right_that_an_owner_loses_is_named(shop, database, role):
    query(database, f"GRANT CREATE, TEMPORARY ON DATABASE {role} TO {role}")
    assert (await run_doctor(shop))["database"].result == "ok"
    for right in (
        f"TEMPORARY ON DATABASE {role}",
        "USAGE ON SCHEMA sellerflow",
        "USAGE ON SCHEMA raw",
        "DELETE ON TABLE raw.ad_spend_daily",
        "INSERT ON TABLE raw.settlement_events",
        "UPDATE ON TABLE sellerflow.feed_items",
        "SELECT ON TABLE sellerflow.migrations",
        "SELECT ON TABLE sellerflow.feed_marks",
        "EXECUTE ON FUNCTION pg_advisory_xact_lock(bigint)",
    ):
        query(database, f"REVOKE {right} FROM {role}, PUBLIC")
        assert f"`GRANT {right} TO {role};`" in (await follow_the_advice(shop)).fix
    query(database, "CREATE TABLE raw.theirs ()")
    assert (await run_doctor(shop))["database"].result == "ok"


@pytest.mark.unmigrated
async def test_an_empty_database_needs_the_right_to_create(shop, role):
    finding = (await run_doctor(shop))["database"]

    assert finding.result == "failed" and f"GRANT CREATE ON DATABASE {role}" in finding.fix


@pytest.mark.unmigrated
@pytest.mark.parametrize(
    ("change", "result", "words"),
    [
        ("ALTER ROLE {0} SET default_transaction_read_only = on", "failed", "read-only"),
        (
            "ALTER TABLE raw.ad_spend_daily ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            "failed",
            "row-level",
        ),
        ("ALTER ROLE {0} CONNECTION LIMIT 4", "warning", "may open 4 connections"),
        ("ALTER ROLE {0} SET statement_timeout = '30s'", "warning", "statement_timeout is 30s"),
        ("ALTER ROLE {0} NOLOGIN", "failed", "refused the login"),
    ],
)
async def test_other_limits_on_the_role_are_named(shop, database, role, change, result, words):
    query(database, f"GRANT CREATE, TEMPORARY ON DATABASE {role} TO {role}")
    await shop.health()
    query(database, change.format(role))

    finding = (await run_doctor(shop))["database"]

    assert finding.result == result and words in finding.detail and "docs/" not in finding.fix


@pytest.mark.unmigrated
async def test_a_pending_migration_needs_the_owner(shop, database, role):
    await migrate_as_administrator(database, 6)
    await follow_the_advice(shop)

    finding = (await run_doctor(shop))["database"]

    assert finding.result == "failed" and "does not own" in finding.detail and "pending" in finding.detail


@pytest.mark.unmigrated
async def test_it_warns_of_an_upgrade_and_leaves_the_database_to_the_older_workers(shop, database):
    await migrate_as_administrator(database, 6)
    before = query(database, "TABLE sellerflow.migrations")

    findings = await run_doctor(shop)

    assert (findings["database"].result, findings["database upgrade"].result) == ("ok", "warning")
    assert query(database, "TABLE sellerflow.migrations") == before

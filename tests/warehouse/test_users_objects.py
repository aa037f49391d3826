"""What users keep beside our tables survives every migration, and stops none."""

import re
from contextlib import aclosing

import pytest

from blocks.channels import send
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.runtime import open_runtime
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import Migration, migrate, migrations, our_relations
from tests.support.services import query
from tests.support.shop import failures
from tests.warehouse.old_schemas import FIRST_RELEASE, reset_to

pytestmark = pytest.mark.slow

OURS = """
    SELECT relnamespace::regnamespace || '.' || relname AS name FROM pg_class
    WHERE relnamespace::regnamespace::text IN ('raw', 'analytics', 'sellerflow') AND relkind IN ('r', 'p', 'v', 'm')
        AND relname !~ '^theirs' ORDER BY 1
"""
THEIRS = """
    SELECT c.oid::regclass::text AS name, c.oid, c.xmin::text, obj_description(c.oid), attname, atttypid, attnotnull,
        col_description(c.oid, attnum)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    WHERE relname ~ '^theirs' OR c.oid = to_regclass(%s)
"""
GRANTS = """
    SELECT table_schema, table_name, '', privilege_type FROM information_schema.table_privileges
    WHERE grantee = 'PUBLIC'
    UNION ALL
    SELECT table_schema, table_name, column_name, privilege_type FROM information_schema.column_privileges
    WHERE grantee = 'PUBLIC'
    UNION ALL
    SELECT nspname, '', '', privilege_type FROM pg_namespace, aclexplode(nspacl) WHERE grantee = 0
"""
WANTED_BY_UPGRADES = sorted(
    {name for each in migrations()[FIRST_RELEASE:] for _, name in each.relations if "sellerflow." not in name}
)


async def migrate_to(database, known):
    async with aclosing(Warehouse(database)) as warehouse:
        await migrate(warehouse, known)
    return warehouse.taken_names


def definition(database, view):
    return query(database, "SELECT pg_get_viewdef(%s::regclass)", view)[0][0].rstrip(";")


def public_names(database):
    return [row.name for row in query(database, OURS) if not row.name.startswith("sellerflow.")]


def users_objects(database, name="none"):
    return {*query(database, THEIRS, name), *query(database, GRANTS)}


@pytest.mark.unmigrated
async def test_their_tables_views_and_grants_survive_each_migration(database):
    for count in range(1, len(migrations())):
        await migrate_to(database, migrations()[:count])
        statements = ["GRANT USAGE ON SCHEMA raw, analytics TO PUBLIC"]
        for schema in ("raw", "analytics", "public"):
            statements.append(f"CREATE TABLE {schema}.theirs_{count} AS SELECT 7 AS kept")
        for name in public_names(database):
            view = f"analytics.theirs_{count}_{name.replace('.', '_')}"
            statements += [
                f"CREATE VIEW {view} AS SELECT * FROM {name}",
                f"GRANT SELECT ON {name}, {view} TO PUBLIC",
            ]
        query(database, ";".join(statements))
        before = users_objects(database)

        assert not await migrate_to(database, migrations()[: count + 1])

        assert before - users_objects(database) == set(), migrations()[count].name
    for schema in ("raw", "analytics", "public"):
        assert query(database, f"TABLE {schema}.theirs_1") == [(7,)]


async def test_every_table_and_view_is_known_by_a_name_of_its_own(database):
    """Redirecting to the schema `sellerflow` needs each name to be written out in full, and unique across schemas."""
    async with aclosing(Warehouse(database)) as warehouse:
        await migrate(warehouse)
        async with warehouse.transaction() as session:
            known = {row.name for row in await our_relations(session)}

    assert known == {row.name for row in query(database, OURS)}
    assert len({name.partition(".")[2] for name in known}) == len(known)


@pytest.mark.parametrize("name", WANTED_BY_UPGRADES)
@pytest.mark.unmigrated
async def test_a_table_under_a_name_that_an_upgrade_wants_is_untouched(database, name):
    await migrate_to(database, migrations()[:FIRST_RELEASE])
    query(database, f"DROP VIEW IF EXISTS {name} CASCADE; CREATE TABLE {name} AS SELECT 7 AS account")
    before = users_objects(database, name)

    for _ in range(2):
        await migrate_to(database, migrations())

    after = users_objects(database, name)
    assert before == after and query(database, f"TABLE {name}") == [(7,)]
    assert query(database, f"TABLE sellerflow.{name.partition('.')[2]}") == []


@pytest.mark.parametrize(
    "theirs",
    [
        "CREATE OR REPLACE VIEW analytics.tacos_daily AS SELECT *, 7 AS goal FROM ({ours}) ours",
        "DROP VIEW analytics.tacos_daily; CREATE VIEW analytics.tacos_daily AS SELECT 7 AS goal;"
        "COMMENT ON COLUMN analytics.tacos_daily.goal IS 'Mine.'",
        "ALTER VIEW analytics.tacos_daily RENAME TO everyone;"
        "CREATE VIEW analytics.tacos_daily AS SELECT * FROM analytics.everyone WHERE account = 'mine'",
    ],
)
@pytest.mark.unmigrated
async def test_their_view_in_the_place_of_one_that_an_upgrade_replaces_is_untouched(database, theirs):
    await migrate_to(database, migrations()[:FIRST_RELEASE])
    query(database, theirs.format(ours=definition(database, "analytics.tacos_daily")))
    before = definition(database, "analytics.tacos_daily")

    for _ in range(2):
        assert await migrate_to(database, migrations()) == {"analytics.tacos_daily"}

    assert definition(database, "analytics.tacos_daily") == before
    assert query(database, "SELECT missing_products FROM sellerflow.tacos_daily") == []


async def test_no_view_of_ours_would_be_taken_for_theirs(database):
    await migrate_to(database, migrations())
    views = [name for name in public_names(database) if name.startswith("analytics.")]
    script = "\n".join(f"CREATE OR REPLACE VIEW {name} AS {definition(database, name)};" for name in views)

    assert not await migrate_to(database, [*migrations(), Migration("9001", script)])


async def test_feeds_go_on_and_the_user_is_told_once_how_to_free_the_name(merchant, webhook):
    reset_to(database := merchant.values["database_url"], FIRST_RELEASE)
    query(database, "CREATE TABLE analytics.listings AS SELECT 7 AS kept")
    merchant.values["alerts"] = {"urls": [webhook.url]}
    merchant.set()

    async def run():
        async with open_runtime(merchant.runtime.settings, merchant.clock) as merchant.runtime:
            await merchant.stock({merchant.sku: 0})
            await merchant.send()
            assert merchant.quantity() == 0 and "inventory" in await merchant.explain()
            check = await check_and_alert(merchant.runtime, send, lambda *_: None)
            return [verdict for verdict in check.health.verdicts if verdict.kind == "database"]

    (verdict,), _ = await run(), await run()
    assert sum("sellerflow.listings" in body for body in webhook.bodies) == 1

    query(database, f"ALTER TABLE analytics.listings RENAME TO mine; {re.search('`(.*)`', verdict.fix)[1]}")
    assert await run() == []
    assert query(database, "SELECT sku FROM analytics.listings") == [(merchant.sku,)]
    assert query(database, "TABLE analytics.mine") == [(7,)]


async def test_a_night_loads_a_table_whose_name_a_user_has_taken(shop):
    await migrate_to(database := shop.database, migrations())
    query(
        database, "ALTER TABLE raw.ad_spend_daily SET SCHEMA sellerflow; CREATE TABLE raw.ad_spend_daily ()"
    )

    assert not failures(await shop.night())

    assert query(database, "SELECT FROM sellerflow.ad_spend_daily") and not query(
        database, "TABLE raw.ad_spend_daily"
    )


@pytest.mark.parametrize(
    "theirs", ["TABLE raw.returns (a int)", "SEQUENCE raw.returns", "TYPE raw.returns AS ENUM ()"]
)
async def test_later_migrations_alter_our_table_when_a_user_has_taken_its_name(database, theirs):
    later = [
        Migration("9001", "CREATE TABLE raw.returns (id int CONSTRAINT sellerflow_returns_key PRIMARY KEY)"),
        Migration("9002", "ALTER TABLE raw.returns ADD sku text"),
    ]
    await migrate_to(database, migrations())
    query(database, f"CREATE {theirs}")

    await migrate_to(database, [*migrations(), later[0]])
    await migrate_to(database, [*migrations(), *later])

    assert query(database, "SELECT id, sku FROM sellerflow.returns") == []

"""A database of the first release, with feeds at work in it, opens whole."""

import subprocess

import pytest

from sellerflow.warehouse.migrate import migrate
from sellerflow.warehouse.programs import find_programs
from tests.support.services import query
from tests.warehouse.old_schemas import FIRST_RELEASE, reset_to

pytestmark = pytest.mark.usefixtures("default_settings")
FEEDS = """
    INSERT INTO sellerflow.feed_loads (account, kind, from_source, loaded_at)
    VALUES ('eu', 'price', false, '2026-11-02 05:59Z');
    INSERT INTO sellerflow.feed_items
        (account, kind, marketplace, sku, wanted, known, baseline, fba, stopped, as_of, since, load_id, looked_up)
    SELECT 'eu', *, '2026-11-02 05:59Z', '2026-11-02 05:59Z', 1, true FROM (VALUES
        ('price', 'DE', 'MAT', '{"price": "21.00"}'::jsonb, '{"price": "20.00"}'::jsonb, 20, false, NULL),
        ('price', 'DE', 'SENT', '{"price": "20.00"}', '{"price": "20.00"}', 20, false, NULL),
        ('price', 'DE', 'UNLISTED', '{"price": "21.00"}', '{"price": "20.00"}', 20, false, NULL),
        ('inventory', '', 'BOTH', '{"quantity": 0}', '{}', 4, true, NULL),
        ('inventory', '', 'FBA', '{"quantity": 0}', '{}', NULL, true, NULL),
        ('inventory', '', 'MAT', '{"quantity": 0, "lead_time_days": 45}', '{}', 4, false, 'rejected')
    ) AS items;
    INSERT INTO sellerflow.feed_issues
    VALUES ('eu', 'inventory', '', 'MAT', 1, 'ERROR', '1', 'No', '', '2026-11-02 05:59Z');
    INSERT INTO sellerflow.feed_deferrals
    VALUES ('eu', 'price', 'DE', 'quota', '2026-11-02 05:59Z', '2026-11-02 05:59Z');
    CREATE VIEW public.theirs AS SELECT * FROM sellerflow.feed_items;
"""


@pytest.fixture
def first_release(merchant):
    """The URL of the merchant's database."""
    reset_to(database := merchant.values["database_url"], FIRST_RELEASE)
    query(database, FEEDS)
    for sku, options in {"MAT": {}, "SENT": {}, "BOTH": {"fba": True}}.items():
        merchant.catalogue.add_listing("eu", sku, price=20, quantity=4, **options)
    merchant.catalogue.add_listing("eu", "FBA", fba=True)
    return database


async def test_what_was_pending_goes_and_so_do_the_sell_outs_that_the_release_lost(merchant, first_release):
    await migrate(merchant.runtime.warehouse)
    await merchant.send()
    assert {(write.sku, *write.values.items()) for write in merchant.catalogue.history} == {
        ("MAT", ("price", 21)),
        ("MAT", ("quantity", 0)),
        ("BOTH", ("quantity", 0)),
    }
    assert not await merchant.alarms() and (await merchant.marketplace_status()).deferrals == 1
    assert len(query(first_release, "SELECT FROM theirs")) == 6


@pytest.mark.parametrize("options", [[], ["--single-transaction"]])
async def test_a_backup_of_the_first_release_is_known_for_a_restore(
    merchant, first_release, tmp_path, options
):
    database = first_release
    programs, dump = find_programs().folder, tmp_path / "dump"
    subprocess.run([programs / "pg_dump", "--format=custom", f"--file={dump}", database], check=True)
    subprocess.run([programs / "pg_restore", "--clean", *options, f"--dbname={database}", dump], check=True)
    await migrate(merchant.runtime.warehouse)
    await merchant.send()
    assert not merchant.writes() and "feeds eu restore" in await merchant.alarms()

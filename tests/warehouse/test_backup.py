"""The backup and restore of docs/operate/database.md."""

import asyncio
import stat
import subprocess

import pytest

from sellerflow.errors import BadInput
from sellerflow.warehouse.backup import restore
from sellerflow.warehouse.private import PrivatePostgres
from sellerflow.warehouse.programs import find_programs
from tests.profit.profit_data import assert_identities, sale_sql
from tests.support.services import create_database
from tests.support.shop import failures


async def assert_works_on(shop, url, stored):
    shop.database = shop.values["database_url"] = url
    assert shop.stored() == stored != {}
    assert not await shop.stale()
    shop.query(sale_sql("after"))
    assert_identities(url)
    shop.skip_to(6)
    assert not failures(await shop.night())


async def test_the_private_database_is_restored_elsewhere_without_programs_on_path(
    sellerflow, shop, tmp_path
):
    def db(home, *arguments):
        return asyncio.to_thread(
            sellerflow, "db", *arguments, SELLERFLOW_HOME=str(tmp_path / home), PATH=str(tmp_path)
        )

    tmp_path.chmod(0o700)
    sellerflow.write_settings(shop.amazon.settings())
    old, new = PrivatePostgres(tmp_path / "old"), PrivatePostgres(tmp_path / "new")
    dump = tmp_path / "a backup.dump"
    try:
        shop.database = shop.values["database_url"] = old.start()
        await shop.night()
        assert (await db("old", "backup", "sellerflow.toml")).returncode == 2
        assert (await db("old", "backup", dump)).returncode == 0
        assert stat.S_IMODE(dump.stat().st_mode) == 0o600
        with pytest.raises(BadInput, match="never overwrites"):
            restore(old, dump)
        (tmp_path / "cut.dump").write_bytes(dump.read_bytes()[:-300])
        assert (await db("new", "restore", "cut.dump")).returncode == 1

        assert (await db("new", "restore", dump)).returncode == 0

        await assert_works_on(shop, new.start(), shop.stored())
    finally:
        old.stop()
        new.stop()


async def test_a_server_of_ones_own_is_restored_with_pg_dump_and_pg_restore(shop, postgres, tmp_path):
    await shop.night()
    shop.query(sale_sql("before", "2026-10-01 12:00Z"))
    programs, target, dump = find_programs().folder, create_database(postgres), tmp_path / "sellerflow.dump"
    schemas = ("-n", "raw", "-n", "analytics", "-n", "sellerflow")

    subprocess.run([programs / "pg_dump", "-Fc", *schemas, "-f", dump, shop.database], check=True)
    subprocess.run(
        [programs / "pg_restore", "--single-transaction", "--no-owner", "-d", target, dump], check=True
    )

    await assert_works_on(shop, target, shop.stored())

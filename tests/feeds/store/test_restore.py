"""After any kind of restore, the backup's values are sent only once a newer snapshot or a person confirms them."""

import shutil
import subprocess

import pytest

from sellerflow.warehouse import backup
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import migrate
from sellerflow.warehouse.private import PrivatePostgres
from sellerflow.warehouse.programs import find_programs
from tests.support.services import create_database, open_database, query

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("default_settings")]


@pytest.fixture
def database(postgres):
    """A restore replaces the tables, so each test has a database of its own."""
    with open_database(postgres) as url:
        yield url


def run(program, *arguments):
    subprocess.run([find_programs().folder / program, *map(str, arguments)], check=True, capture_output=True)


async def move_to(merchant, url):
    await merchant.runtime.warehouse.aclose()
    merchant.runtime.warehouse = Warehouse(url)
    await migrate(merchant.runtime.warehouse)


async def back_up_then_send_newer(merchant, back_up):
    """The backup holds a price and a zero that are unsent. Amazon gets newer values afterwards."""
    merchant.catalogue.add_listing("eu", merchant.sku, price=20, quantity=5)
    await merchant.stock({merchant.sku: 0})
    await merchant.prices("21")
    back_up()
    await merchant.stock({merchant.sku: 8})
    await merchant.prices("22")
    await merchant.send()


async def assert_nothing_goes(merchant):
    writes = merchant.writes()
    outcome = await merchant.send()
    assert (merchant.writes(), merchant.price(), merchant.quantity()) == (writes, 22, 8)
    assert "2 from a restored database" in str(outcome) and list(await merchant.alarms()) == [
        "feeds eu restore"
    ]


@pytest.mark.parametrize("way", ["pg_restore", "pg_restore --clean", "psql", "psql --inserts"])
async def test_a_dump_is_noticed_even_by_a_machine_that_never_saw_the_database(
    merchant, database, postgres, tmp_path, way
):
    dump, target = tmp_path / "dump", database if "clean" in way else create_database(postgres)
    options = ["--format=custom"] if "pg_restore" in way else way.split()[1:]
    await back_up_then_send_newer(merchant, lambda: run("pg_dump", f"--file={dump}", *options, database))
    if "pg_restore" in way:
        run("pg_restore", "--single-transaction", *way.split()[1:], f"--dbname={target}", dump)
    else:
        run("psql", "--set=ON_ERROR_STOP=1", f"--file={dump}", target)
    shutil.rmtree(merchant.runtime.settings.home)
    await move_to(merchant, target)
    assert "feeds eu restore" in await merchant.alarms()
    await assert_nothing_goes(merchant)
    await merchant.runtime.warehouse.aclose()


@pytest.fixture
async def server(merchant, tmp_path):
    server = PrivatePostgres(tmp_path / "server")
    await move_to(merchant, server.start())
    yield server
    await merchant.runtime.warehouse.aclose()
    server.stop()


async def test_a_restart_is_no_restore_and_a_copy_of_the_servers_files_is(merchant, server, tmp_path):
    def copy(source, target):
        server.stop()
        shutil.rmtree(target, ignore_errors=True)
        subprocess.run(["cp", "-a", source, target], check=True)
        query(server.start(), "SELECT")

    await back_up_then_send_newer(merchant, lambda: copy(server.data, tmp_path / "copy"))
    run("vacuumdb", "--full", "--freeze", "--table=sellerflow.feed_accounts", server.start())
    await merchant.send()
    assert (merchant.price(), merchant.quantity()) == (22, 8) and not (await merchant.status()).restored_at

    copy(tmp_path / "copy", server.data)
    await assert_nothing_goes(merchant)


async def test_db_restore_into_a_new_server_is_noticed(merchant, server, tmp_path):
    await back_up_then_send_newer(merchant, lambda: backup.back_up(server, tmp_path / "dump"))
    server.stop()
    shutil.rmtree(server.data.parent)
    shutil.rmtree(merchant.runtime.settings.home)
    backup.restore(server, tmp_path / "dump")
    await assert_nothing_goes(merchant)


@pytest.fixture
def restore(merchant, database, tmp_path):
    async def restore(between):
        await between(
            merchant, lambda: run("pg_dump", f"--file={tmp_path}/dump", "--format=custom", database)
        )
        run("pg_restore", "--clean", "--single-transaction", f"--dbname={database}", tmp_path / "dump")

    return restore


async def test_a_newer_snapshot_confirms_its_own_rows_and_the_same_one_again_does_not(merchant, restore):
    await restore(back_up_then_send_newer)
    (price,) = await merchant.query("SELECT as_of FROM sellerflow.feed_items WHERE kind = 'price'")
    await merchant.prices("21", as_of=price.as_of)
    await assert_nothing_goes(merchant)

    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    assert (merchant.price(), merchant.quantity()) == (
        22,
        0,
    ) and "feeds eu restore" in await merchant.alarms()
    await merchant.prices("", min_price="15")
    await merchant.send()
    assert (merchant.price(), merchant.live().min_price) == (22, 15) and not await merchant.alarms()


async def test_a_person_confirms_or_drops_the_backups_values(merchant, restore):
    await restore(back_up_then_send_newer)
    await merchant.discard("inventory")
    assert await merchant.release() == 1
    await merchant.send()
    assert (merchant.price(), merchant.quantity()) == (21, 8) and not await merchant.alarms()


async def test_what_the_backup_takes_for_accepted_is_neither_resent_nor_trusted(merchant, restore):
    async def send_back_up_send(merchant, back_up):
        merchant.catalogue.add_listing("eu", merchant.sku, price=20)
        for price, quantity in ((21, 0), (22, 8)):
            await merchant.stock({merchant.sku: quantity})
            await merchant.prices(price)
            await merchant.send()
            if not quantity:
                back_up()

    await restore(send_back_up_send)
    await merchant.audit()
    await merchant.send()
    assert merchant.price() == 22
    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    assert merchant.quantity() == 0


async def test_a_sender_that_is_at_work_during_the_restore_sends_none_of_it(merchant, database, tmp_path):
    async def restore_now(request):
        if request.url.path.endswith("/documents") and not restored:
            restored.append(run("pg_restore", "--clean", f"--dbname={database}", tmp_path / "dump"))

    async def dump_now(request):
        if not (tmp_path / "dump").exists():
            run("pg_dump", f"--file={tmp_path}/dump", "--format=custom", database)

    restored = []
    merchant.set(patch_below=0)
    merchant.runtime.http.event_hooks["request"] += [dump_now, restore_now]
    await merchant.reprice("1.01")
    await merchant.send()
    assert restored and not merchant.feeds.all()


async def test_a_zero_lands_after_a_released_restore(merchant, database, tmp_path):
    sku, other = merchant.skus[:2]
    await merchant.stock({sku: 0})
    await merchant.send()
    await merchant.stock({other: 7})
    run("pg_dump", f"--file={tmp_path}/dump", "--format=custom", database)
    await merchant.stock({sku: 50})
    await merchant.send()
    run("pg_restore", "--clean", f"--dbname={database}", tmp_path / "dump")
    await merchant.send()
    await merchant.release()  # As the alarm advises.
    await merchant.stock({sku: 0})
    await merchant.send()
    assert merchant.quantity(sku) == 0


async def test_a_restore_does_not_end_a_pause(merchant, database, tmp_path):
    await merchant.stock({merchant.sku: 9})
    await merchant.send()
    run("pg_dump", f"--file={tmp_path}/dump", "--format=custom", database)
    await merchant.pause()
    run("pg_restore", "--clean", f"--dbname={database}", tmp_path / "dump")
    await merchant.stock({merchant.sku: 500})
    await merchant.send()
    assert merchant.quantity() == 9


@pytest.mark.parametrize("same_machine", [True, False])
async def test_a_file_from_between_the_backup_and_the_restore_confirms_nothing(
    merchant, restore, tmp_path, same_machine
):
    async def sent_and_sold_out(merchant, back_up):
        await merchant.stock({merchant.sku: 9})
        back_up()
        merchant.save(file, "sku,quantity\n" + "".join(f"{sku},8\n" for sku in skus))
        await merchant.record_source("inventory")
        await merchant.stock(dict.fromkeys(skus, 0))
        await merchant.send()

    file, skus = merchant.source("inventory", tmp_path / "stock.csv"), merchant.skus[:2]
    await restore(sent_and_sold_out)
    if not same_machine:
        shutil.rmtree(merchant.runtime.settings.home)
        merchant.clock.advance(minutes=20)
    await merchant.record_source("inventory")
    await merchant.send()
    assert [merchant.quantity(sku) for sku in skus] == [
        0,
        0,
    ] and "feeds eu restore" in await merchant.alarms()


async def test_confirming_a_backup_does_not_pass_its_holds(merchant, database, tmp_path):
    await merchant.reprice("1.01")
    await merchant.send()
    before = merchant.price()
    await merchant.reprice("0.01", [merchant.sku])
    await merchant.stock({merchant.skus[1]: 0})
    run("pg_dump", f"--file={tmp_path}/dump", "--format=custom", database)
    await merchant.discard()
    run("pg_restore", "--clean", f"--dbname={database}", tmp_path / "dump")
    await merchant.send()
    await merchant.release(account="eu")  # The restore alarm's own advice.
    await merchant.send()
    assert (merchant.price(), merchant.quantity(merchant.skus[1])) == (before, 0)


async def test_a_zero_of_a_listing_with_no_quantity_goes_though_amazon_is_unreadable(merchant):
    merchant.catalogue.add_listing("eu", "NEW", price=9)
    await merchant.stock({"NEW": 5})
    await merchant.send()
    assert merchant.quantity("NEW") == 5
    for operation in ("search_listings", "get_listing"):
        merchant.amazon.faults.add(operation, "error", status=403)
    await merchant.enqueue("inventory", [{"sku": "NEW", "quantity": 0, "lead_time_days": "clear"}])
    await merchant.send()
    assert merchant.quantity("NEW") == 0


async def test_a_zero_goes_after_a_restore_though_amazon_is_unreadable(merchant, database, tmp_path):
    merchant.catalogue.add_listing("eu", "NEW", price=9)
    await merchant.stock({"NEW": 5})
    await merchant.send()
    run("pg_dump", f"--file={tmp_path}/dump", "--format=custom", database)
    run("pg_restore", "--clean", f"--dbname={database}", tmp_path / "dump")
    for operation in ("search_listings", "get_listing"):
        merchant.amazon.faults.add(operation, "error", status=403)
    await merchant.stock({"NEW": 0})
    await merchant.send()
    assert merchant.quantity("NEW") == 0

import os
import threading
from datetime import UTC, datetime

import pytest

from blocks.forms import ACCOUNT
from blocks.stored import BlockAddress, documents_of, strict_settings
from sellerflow.errors import BadInput, SettingsError, Transient
from sellerflow.feeds.record.sources import read_source, record_source
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.settings import parse_settings


def export(merchant, path, text):
    path.write_text(text)
    os.utime(path, (merchant.clock.now().timestamp(),) * 2)


async def test_a_source_that_stops_loading_alarms_with_its_error(merchant, tmp_path):
    file = tmp_path / "prices.csv"
    merchant.set_account(sources={"price": {"file": file}})
    export(merchant, file, f"sku,marketplace,price\n{merchant.sku},DE,20\n")
    for _ in range(4):
        await record_source(merchant.runtime, "eu", "price")
        await merchant.send()
        merchant.clock.advance(hours=1)
        assert not await merchant.alarms()
    export(merchant, file, f'sku,marketplace,price\n{merchant.sku},DE,"1,234"\n')
    with pytest.raises(BadInput):
        await record_source(merchant.runtime, "eu", "price")
    assert not await merchant.alarms()
    merchant.clock.advance(hours=2)
    await merchant.prices("20")
    assert "row 2, column price" in (await merchant.alarms())["feeds eu price source"].last_error


@pytest.mark.parametrize("first_seen_by", ["a sender", "the freshness check"])
async def test_a_source_that_never_loads_alarms_in_the_end(merchant, tmp_path, first_seen_by):
    merchant.set_account(sources={"inventory": {"file": tmp_path / "stock.csv"}})
    if first_seen_by == "a sender":
        await merchant.send()
    else:
        await check_and_alert(merchant.runtime, None, lambda *_: None)
    assert not await merchant.alarms()
    merchant.clock.advance(hours=3)
    assert list(await merchant.alarms()) == ["feeds eu inventory source"]


async def test_a_source_has_exactly_one_origin(merchant):
    for source in [{}, {"query": "SELECT 1"}, {"file": "a.csv", "query": "SELECT 1", "block": "erp"}]:
        with pytest.raises(SettingsError, match=r"accounts\.eu\.sources\.price: needs either file"):
            merchant.set_account(sources={"price": source})


async def test_a_query_that_hangs_is_given_up_and_records_nothing(merchant):
    unlocked = threading.Event()

    def rows():
        yield {"sku": merchant.sku, "quantity": 1}
        unlocked.wait(10)

    merchant.set(source_timeout=0.1)
    merchant.set_account(sources={"inventory": {"query": "SELECT 1", "block": "erp"}})
    with pytest.raises(Transient, match=r"feeds\.source_timeout"):
        await record_source(merchant.runtime, "eu", "inventory", rows())
    unlocked.set()
    status = await merchant.status()
    assert not status.marketplaces and "source_timeout" in status.loads[0].error


async def test_a_source_is_read_with_its_marketplace_and_columns(merchant, tmp_path):
    file = tmp_path / "prices.csv"
    export(merchant, file, "Item,VK\nA,20\n")
    named = {"marketplace": "de", "columns": {"sku": "Item", "price": "VK"}}
    for origin, expected in [
        ({"file": file}, "prices.csv"),
        ({"query": "SELECT", "block": "erp"}, "the price query"),
    ]:
        merchant.set_account(sources={"price": origin | named})
        source = merchant.runtime.settings.accounts["eu"].sources.price
        snapshot = read_source(merchant.runtime, "eu", "price", source, [{"Item": "A", "VK": 20}])
        assert [(each.sku, each.marketplace, each.values) for each in snapshot.changes] == [
            ("A", "DE", {"price": "20.00"})
        ]
        assert snapshot.origin == expected
        assert (await record_source(merchant.runtime, "eu", "price", [{"Item": "A", "VK": 20}])).changed == (
            "file" in origin
        )


def test_a_sources_columns_survive_its_block_and_can_be_edited_there():
    source = {
        "file": "/stock.csv",
        "marketplace": "FR",
        "columns": {"quantity": "Free = on hand", "location": ""},
    }
    account = {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"], "sources": {"inventory": source}}
    settings = parse_settings({"accounts": {"eu": account}})
    documents = documents_of(settings)
    assert strict_settings(documents).accounts == settings.accounts

    data = documents[BlockAddress(ACCOUNT.block, "eu")]
    data["sources__inventory__columns"] = [" quantity = Available", ""]
    assert strict_settings(documents).accounts["eu"].sources.inventory.columns == ["quantity=Available"]
    data["sources__inventory__columns"] = ["Available"]
    with pytest.raises(BadInput, match=r"inventory\.columns: 'Available' must be written as OURS=THEIRS"):
        strict_settings(documents)


def test_the_command_takes_a_marketplace_columns_and_a_time(open_shop, sellerflow):
    shop = open_shop({"eu": ["DE", "FR"]}, apis=("sp_api",))
    sellerflow.write_settings(shop.values)
    (sellerflow.folder / "erp.csv").write_text("Item;VK\nA;19,90\n")
    options = "--account eu --marketplace fr --column sku=Item --column price=VK --as-of 2026-01-05T10:00Z"

    result = sellerflow("feeds", "enqueue", "price", "erp.csv", *options.split())

    stored = shop.query("SELECT marketplace, sku, wanted, as_of FROM sellerflow.feed_items")
    assert stored == [("FR", "A", {"price": "19.90"}, datetime(2026, 1, 5, 10, tzinfo=UTC))], result.stderr

import os
import threading

import pytest

from sellerflow.errors import BadInput, SettingsError, Transient
from sellerflow.feeds.sources import record_source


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


async def test_a_source_that_never_loads_alarms_in_the_end(merchant, tmp_path):
    merchant.set_account(sources={"inventory": {"file": tmp_path / "stock.csv"}})
    await merchant.send()
    assert not await merchant.alarms()
    merchant.clock.advance(hours=3)
    assert list(await merchant.alarms()) == ["feeds eu inventory source"]


@pytest.mark.parametrize(
    "source", [{}, {"query": "SELECT 1"}, {"file": "a.csv", "query": "SELECT 1", "block": "erp"}]
)
async def test_a_source_has_exactly_one_origin(merchant, source):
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
    assert not status.standings and "source_timeout" in status.loads[0].error

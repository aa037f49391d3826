"""An account that loses its credentials or a source. Its data is written as the first release wrote it."""

from copy import deepcopy

import pytest

from sellerflow.alerts.live import SettingsReader, record_settings
from sellerflow.errors import SettingsError
from sellerflow.feeds.record.sources import record_source
from sellerflow.jobs.judges.lost_tables import describe_lost_tables, record_deploy


@pytest.fixture
def shop(open_shop, webhook, tmp_path):
    (stock := tmp_path / "stock.csv").write_text("sku,quantity\nA,1\n")
    shop = open_shop(apis=("ads", "sp_api"), alerts={"urls": [webhook.url]}, settlements={"history_days": 3})
    account = {"ads": {"skip": ["SB", "SD"]}, "sources": {"inventory": {"file": str(stock)}}}
    shop.configure(accounts={"eu": account | {"feed_mode": "shadow"}})
    shop.full_values = deepcopy(shop.values)
    return shop


def remove_tables(shop, *tables, **keys):
    shop.values = deepcopy(shop.full_values)
    account = shop.values["accounts"]["eu"]
    shop.values["accounts"]["eu"] = {key: account[key] for key in account if key not in tables} | keys


async def record_stock(shop):
    async with shop.runtime() as runtime:
        await record_source(runtime, "eu", "inventory")


async def alarms(shop):
    return [verdict.subject for verdict in (await shop.stale()).values() if verdict.kind == "settings"]


async def test_a_lost_table_alarms_until_it_is_back_or_listed_in_without(shop, check, webhook):
    remove_tables(shop, "ads", "sp_api", "sources")
    assert await alarms(shop) == []
    remove_tables(shop)
    await shop.night()
    remove_tables(shop, "ads", "sp_api", "sources")
    assert await alarms(shop) == ["ads", "sp_api"]
    remove_tables(shop)
    await record_stock(shop)

    remove_tables(shop, "ads", "sp_api", "sources")
    await check()
    assert webhook.titles == ["3 sources are stale"]
    assert 'add "sources.inventory" to accounts.eu.without' in webhook.bodies[0]
    remove_tables(shop, "ads", "sources", without=["ads"])
    assert await alarms(shop) == ["sources.inventory"]
    remove_tables(shop, "sp_api", "sources", without=["sp_api"])
    assert await alarms(shop) == []
    remove_tables(shop)
    await check()
    assert webhook.titles[1:] == ["3 problems are over"]


async def test_status_shows_what_the_workers_have_lost_although_its_file_is_whole(shop):
    async def worker_runs(*tables, **keys):
        remove_tables(shop, *tables, **keys)
        async with shop.runtime() as runtime:
            await record_settings(runtime, SettingsReader.of_blocks({}), sending=False)
            lines = await describe_lost_tables(runtime, ["sp_api"])
        remove_tables(shop)
        return lines

    await record_stock(shop)
    [line] = await worker_runs("sp_api", "sources")
    assert "gone from its block in the Prefect UI" in line
    assert await alarms(shop) == ["sp_api", "sources.inventory"]
    await record_deploy(shop.settings)
    assert await alarms(shop) == []
    assert await worker_runs("sources", without=["sources.inventory"]) == []
    assert await alarms(shop) == []

    await worker_runs("sources")
    shop.clock.advance(days=3)
    assert await alarms(shop) == []


def test_without_cannot_list_what_is_there(shop):
    remove_tables(shop, without=["ads"])
    with pytest.raises(SettingsError, match=r"accounts\.eu: without lists ads, which is set"):
        _ = shop.settings

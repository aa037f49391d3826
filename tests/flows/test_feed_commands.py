"""The installed command and the flows, on a real Prefect server and in real time."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing
from datetime import timedelta
from decimal import Decimal
from functools import partial

import httpx
import pytest
from prefect import get_client
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect_sqlalchemy import SqlAlchemyConnector

from flows import feed_controls
from flows.context import RunContext, use_context
from flows.feeds import feeds, feeds_audit, feeds_release
from flows.support.burst_limit import claim_burst_slot, provision_burst_limit
from sellerflow.core.counters import CounterUnavailable
from sellerflow.feeds import enqueue
from sellerflow.feeds.send.lock import sender_lock
from sellerflow.runtime import open_runtime
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings
from sellerflow.settings.feeds import FeedSettings
from tests.support.commands import converse
from tests.support.merchant import EUROPE


@pytest.fixture
def amazon():
    with Sandbox(accounts={"outlet": ["GB", "DE"], "burst": EUROPE}) as amazon:
        amazon.sp_api.feeds.processing_time = timedelta()
        amazon.sp_api.catalogue.add_listing("outlet", "[red]MAT", quantity=1, price=20)
        yield amazon


@pytest.fixture
def values(amazon, database):
    feeds = {"poll_interval": 0.1, "max_wait": 5}
    return {"database_url": database, "feeds": feeds, **amazon.settings(ads=False, sp_api=True)}


@pytest.fixture
def server(prefect_api):
    with temporary_settings({PREFECT_API_URL: prefect_api}):
        yield prefect_api


def test_a_file_goes_from_enqueue_through_a_hold_to_amazon(sellerflow, amazon, values, prefect_api):
    sellerflow.write_settings(values)
    file = sellerflow.folder / "prices.csv"
    file.write_text("Seller SKU;Marketplace;Price\n[red]MAT;UK;1,234\n")
    bad = sellerflow("feeds", "enqueue", "price", file, "--account", "outlet")
    assert bad.returncode == 2 and "row 2, column" in bad.stderr

    file.write_text("Seller SKU;Marketplace;Price\n[red]MAT;UK;49,50\n")
    assert "1 changed" in sellerflow("feeds", "enqueue", "price", file, "--account", "outlet").stdout
    assert "1 drifted" in sellerflow("feeds", "audit", "--account", "outlet").stdout
    table = sellerflow("feeds", "status").stdout
    assert "[red]MAT" in table and "price would go from 20" in table
    assert "Released 1" in sellerflow("feeds", "release", "--sku", "[red]MAT").stdout
    sent = sellerflow("feeds", "send", PREFECT_API_URL=prefect_api)
    assert (sent.returncode, amazon.sp_api.catalogue.price("outlet", "[red]MAT", "GB")) == (
        0,
        Decimal("49.5"),
    )
    status = json.loads(sellerflow("feeds", "status", "--json", "--account", "outlet").stdout)
    (marketplace,) = status["accounts"][0]["standings"]
    assert marketplace["last_accepted"] and not marketplace["pending"]


async def test_a_manual_run_passes_a_hold(amazon, values, server):
    settings = parse_settings(values)
    rows = [{"sku": "[red]MAT", "marketplace": "GB", "price": 50}]
    await asyncio.to_thread(enqueue, "price", rows, account="outlet", settings=settings)
    with use_context(RunContext(settings)):
        await feeds_audit("outlet")
        await feeds(account="outlet")
        assert amazon.sp_api.catalogue.price("outlet", "[red]MAT", "GB") == 20

        await feeds_release("outlet", "price", "GB", ["[red]MAT"])
        await feeds(account="outlet")
    assert amazon.sp_api.catalogue.price("outlet", "[red]MAT", "GB") == 50


async def test_manual_runs_pause_explain_undo_discard_and_forget(amazon, values, server):
    async def want(price):
        rows = [{"sku": "[red]MAT", "marketplace": "GB", "price": price}]
        await asyncio.to_thread(enqueue, "price", rows, account="outlet", settings=settings)

    def code_in(state):
        return re.search(r"confirm set to (\w+)", state.message)[1]

    def artifact(key):
        return httpx.get(f"{server}/artifacts/{key}/latest").json()["data"]

    settings = parse_settings(values)
    with use_context(RunContext(settings)):
        await want(21)
        await feeds(account="outlet")
        await feed_controls.feeds_pause("outlet ")
        preview = await feed_controls.feeds_undo("price", "outlet", return_state=True)
        assert preview.name == "Previewed"
        assert r"price 21.00 -\> 20.00" in artifact("feeds-undo")
        await feed_controls.feeds_undo("price", "outlet", skus=["[red]MAT "], confirm=code_in(preview))
        await feed_controls.feeds_explain("[red]MAT")
        assert "from an undo" in artifact("feeds-explain") and "are paused" in artifact("feeds-explain")
        await feed_controls.feeds_resume()
        await feeds(account="outlet")
        assert amazon.sp_api.catalogue.price("outlet", "[red]MAT", "GB") == 20

        await want(2000)
        await feed_controls.feeds_explain()
        assert "from 20.00 to 2000.00" in artifact("feeds-holds")
        typo = await feeds_release(skus=["MAT"], return_state=True)
        assert typo.is_failed() and "nothing is recorded for MAT" in typo.message
        discard = partial(feed_controls.feeds_discard, "price", "outlet", return_state=True)
        preview = await discard()
        await want(3000)
        outdated = await discard(confirm=code_in(preview))
        assert outdated.is_failed() and "3000.00" in artifact("feeds-discard")
        dropped = await discard(confirm=code_in(outdated))
        assert "dropped 1 unsent change" in dropped.message
        forgotten = await feed_controls.feeds_forget(["[red]MAT"], "outlet", return_state=True)
        assert "no longer managing" in forgotten.message


def test_discard_asks_first_and_the_other_controls_answer(sellerflow, values):
    sellerflow.write_settings(values)
    rows = [{"sku": "[red]MAT", "marketplace": "GB", "price": 21}]
    enqueue("price", rows, account="outlet", settings=parse_settings(values))
    discard = ("feeds", "discard", "price", "--account", "outlet")
    unanswered = sellerflow(*discard)
    assert unanswered.returncode == 2 and "[red]MAT" in unanswered.stdout and "--yes" in unanswered.stderr
    assert "awaiting a reading" in sellerflow("feeds", "explain", "[red]MAT").stdout
    status, screen = converse(sellerflow, discard, ("Go ahead?", "y"))
    assert status == 0 and "dropped 1 unsent change" in screen
    assert sellerflow("feeds", "forget", "[red]MAT", "--account", "outlet").returncode == 2


async def test_prefects_ceiling_stops_the_eleventh_feed_of_a_burst(amazon, values, server):
    amazon.sp_api.quotas.lift()
    amazon.sp_api.catalogue.add_listing("burst", "B", price=10)
    values["feeds"].update(quota_limit=0, max_in_flight=20, patch_below=0, max_wait=0, burst_period="5h")
    settings = parse_settings(values)
    listing = {"sku": "A", "operation": "DELETE"}
    for kind, rows in {
        "price": [{"sku": "B", "marketplace": code, "price": 9} for code in EUROPE],
        "listing": [listing | {"marketplace": code} for code in ("DE", "FR")],
    }.items():
        await asyncio.to_thread(enqueue, kind, rows, account="burst", settings=settings)
    with use_context(RunContext(settings)):
        state = await feeds(account="burst", return_state=True)
    assert state.is_completed() and "1 still waiting" in state.message
    assert len(amazon.sp_api.feeds.all()) == 10
    async with get_client() as client:
        limit = await client.read_global_concurrency_limit_by_name("sellerflow-feeds-burst")
        assert (limit.limit, limit.slot_decay_per_second) == (10, pytest.approx(10 / 18000))
        assert not await provision_burst_limit(client, "burst", settings.feeds)
        assert await provision_burst_limit(client, "burst", FeedSettings(burst_limit=12))

    httpx.patch(f"{server}/v2/concurrency_limits/sellerflow-feeds-burst", json={"active": False})
    with pytest.raises(CounterUnavailable, match="inactive"):
        await claim_burst_slot(settings.feeds, "burst")


async def test_a_query_is_recorded_while_another_sender_works_and_a_broken_source_stops_no_other(
    amazon, values, server, tmp_path
):
    with closing(sqlite3.connect(tmp_path / "erp.db")) as erp:
        erp.executescript("CREATE TABLE stock (sku, units); INSERT INTO stock VALUES ('[red]MAT', 7)")
    await SqlAlchemyConnector(connection_info=f"sqlite:///{tmp_path}/erp.db").save("erp", overwrite=True)
    query = "SELECT sku, units AS quantity FROM stock WHERE sku LIKE '%MAT';"
    values["accounts"]["outlet"]["sources"] = {"inventory": {"query": query, "block": "erp"}}
    values["accounts"]["burst"]["sources"] = {"inventory": {"query": query, "block": "missing"}}
    settings = parse_settings(values)
    with use_context(RunContext(settings)):
        async with open_runtime(settings) as runtime, sender_lock(runtime, "outlet"):
            state = await feeds("inventory", return_state=True)
        assert state.is_failed() and state.message.startswith(
            "record burst inventory: accounts.burst.sources"
        )
        assert not amazon.calls
        assert "1 accepted" in (await feeds(return_state=True)).message
        assert "0 drifted" in (await feeds_audit("outlet", return_state=True)).message
        assert "Nothing" in (await feeds_release(kind="price", return_state=True)).message
    assert amazon.sp_api.catalogue.quantity("outlet", "[red]MAT") == 7
    artifact = httpx.get(f"{server}/artifacts/feeds/latest").json()
    assert "| GB | inventory | 1 |" in artifact["data"]
    assert "1 accepted" in artifact["description"]

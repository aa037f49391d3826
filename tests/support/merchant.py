"""A seller with feeds: the sandbox, a warehouse and the simulated clock, driven without Prefect."""

import asyncio
import os
from datetime import timedelta
from decimal import Decimal
from functools import cache

import pytest
from psycopg.sql import SQL

from sellerflow.feeds.controls import explain, pausing, undo, unsent
from sellerflow.feeds.readback.audit import audit
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input, record_source
from sellerflow.feeds.send.sender import send
from sellerflow.feeds.status.freshness import judge_feeds
from sellerflow.feeds.status.overview import feed_status
from sellerflow.health.verdict import State
from sellerflow.runtime import open_runtime
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings
from tests.support.services import query

EUROPE = ["GB", "DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE"]
WRITES = ("create_feed_document", "upload", "create_feed", "cancel_feed", "patch_listing")


def text(*summaries):
    """All that some summaries say, a line for each row and note."""
    lines = []
    for each in summaries:
        lines += [each.headline, *(" | ".join(row) for grid in each.grids for row in grid.rows), *each.notes]
    return "\n".join(lines)


async def confirm(proposal):
    return text(proposal.summary, *([await proposal.apply()] if proposal.apply else []))


class Merchant:
    def __init__(self, amazon, clock, values):
        self.amazon, self.clock, self.values = amazon, clock, values
        self.catalogue, self.feeds = amazon.sp_api.catalogue, amazon.sp_api.feeds
        self.skus = self.catalogue.skus("eu")
        self.sku = self.skus[0]

    def set(self, **feeds):
        self.values["feeds"].update(feeds)
        self.runtime.settings = parse_settings(self.values)

    def set_account(self, account="eu", **keys):
        self.values["accounts"][account].update(keys)
        self.set()

    async def enqueue(self, kind, rows, account="eu", as_of=None, **options):
        """Each snapshot is a second newer than the one before."""
        self.clock.advance(seconds=1)
        changes = read_input(self.runtime, account, kind, rows, as_of)
        return await record(self.runtime, account, kind, changes, **options)

    async def stock(self, quantities, **options):
        rows = [{"sku": sku, "quantity": quantity} for sku, quantity in quantities.items()]
        return await self.enqueue("inventory", rows, **options)

    async def prices(self, price, marketplaces=("DE",), skus=None, account="eu", as_of=None, **fields):
        rows = [
            {"sku": sku, "marketplace": code, "price": price, **fields}
            for code in marketplaces
            for sku in skus or [self.sku]
        ]
        return await self.enqueue("price", rows, account, as_of)

    async def listing(self, operation, sku=None, as_of=None, **texts):
        attributes = {name: [{"value": text}] for name, text in texts.items()}
        row = {"sku": sku or self.sku, "marketplace": "DE", "operation": operation}
        return await self.enqueue(
            "listing", [row | {"product_type": "RUG", "attributes": attributes}], as_of=as_of
        )

    def source(self, kind, file):
        self.set_account(sources={kind: {"file": str(file)}})
        return file

    def save(self, file, content, ahead=timedelta()):
        """Write a file, and date it by the simulated clock."""
        self.clock.advance(seconds=1)
        file.write_text(content + "\n")
        os.utime(file, ((self.clock.now() + ahead).timestamp(),) * 2)

    async def record_source(self, kind):
        self.clock.advance(seconds=1)
        return await record_source(self.runtime, "eu", kind)

    async def send(self, account="eu", ceiling=None, **options):
        return await send(self.runtime, account, ceiling, **options)

    async def send_all(self):
        return await asyncio.gather(*map(self.send, self.values["accounts"]))

    async def audit(self):
        return await audit(self.runtime, "eu")

    async def release(self, **which):
        return await unsent.release(self.runtime, **which)

    async def pause(self):
        return text(*await pausing.pause(self.runtime, "eu"))

    async def resume(self):
        return text(*await pausing.resume(self.runtime, "eu"))

    async def undo(self, kind="price", **which):
        self.clock.advance(seconds=1)
        return await confirm(await undo.undo(self.runtime, kind, "eu", **which))

    async def discard(self, kind="price", **which):
        return await confirm(await unsent.discard(self.runtime, kind, "eu", **which))

    async def explain(self, sku=None):
        return text(*await explain.explain(self.runtime, sku or self.sku))

    async def reprice(self, factor, skus=None, marketplaces=("DE",)):
        """Want each SKU's live price times a factor, and return those prices by SKU and marketplace."""
        wanted = {
            (sku, code): round(self.price(sku, code) * Decimal(factor), 2)
            for sku in skus or self.skus
            for code in marketplaces
        }
        rows = [{"sku": sku, "marketplace": code, "price": price} for (sku, code), price in wanted.items()]
        await self.enqueue("price", rows)
        return wanted

    def live_prices(self, marketplaces=("DE",)):
        return {(sku, code): self.price(sku, code) for sku in self.skus for code in marketplaces}

    async def status(self):
        return (await feed_status(self.runtime, "eu"))[0]

    async def marketplace_status(self, kind="price", marketplace="DE"):
        place = (kind, "" if kind == "inventory" else marketplace)
        return next(
            each for each in (await self.status()).marketplaces if (each.kind, each.marketplace) == place
        )

    async def alarms(self):
        verdicts = await judge_feeds(self.runtime, self.clock.now())
        return {verdict.name: verdict for verdict in verdicts if verdict.state is State.STALE}

    async def query(self, text):
        return await self.runtime.warehouse.fetch(SQL(text))

    def price(self, sku=None, marketplace="DE"):
        return self.catalogue.price("eu", sku or self.sku, marketplace)

    def quantity(self, sku=None):
        return self.catalogue.quantity("eu", sku or self.sku)

    def live(self, sku=None, marketplace="DE"):
        return self.catalogue.listing("eu", sku or self.sku, marketplace)

    def applied(self, field, sku=None):
        """The values of one field that Amazon applied to a SKU, in order."""
        history = self.catalogue.history
        return [
            each.values[field] for each in history if each.sku == (sku or self.sku) and field in each.values
        ]

    def writes(self):
        return sum(map(self.amazon.count, WRITES))


@cache
def _publish_all_tables(database):
    """Replication tools need this. Postgres then refuses to change a row of a table that has no primary key."""
    query(database, "CREATE PUBLICATION bi FOR ALL TABLES")


@pytest.fixture
async def merchant(database, clock, tmp_path):
    """Everything goes by feed, and any first price passes, unless a test sets `patch_below` or `read_first`."""
    _publish_all_tables(database)
    with Sandbox(now=clock.now) as amazon:
        amazon.sp_api.catalogue.size = 12
        values = {
            "database_url": database,
            "home": tmp_path / "home",
            "feeds": {"patch_below": 0, "read_first": False},
            **amazon.settings(ads=False, sp_api=True),
        }
        merchant = Merchant(amazon, clock, values)
        async with open_runtime(parse_settings(values), clock) as merchant.runtime:
            yield merchant


@pytest.fixture
def default_settings(merchant):
    merchant.values["feeds"] = {}
    merchant.set()

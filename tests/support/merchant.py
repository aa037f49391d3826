"""A seller with feeds: the sandbox, a warehouse and the simulated clock, driven without Prefect."""

import asyncio

import pytest
from psycopg.sql import SQL

from sellerflow.feeds.audit import audit
from sellerflow.feeds.freshness import judge_feeds
from sellerflow.feeds.guards import release
from sellerflow.feeds.record import record
from sellerflow.feeds.sender import send
from sellerflow.feeds.sources import read
from sellerflow.feeds.status import feed_status
from sellerflow.health.verdict import State
from sellerflow.runtime import open_runtime
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings

EUROPE = ["GB", "DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE"]
WRITES = ("create_feed_document", "upload", "create_feed", "cancel_feed", "patch_listing")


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
        changes = read(self.runtime, account, kind, rows, as_of)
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

    async def send(self, account="eu", ceiling=None):
        return await send(self.runtime, account, ceiling)

    async def send_all(self):
        return await asyncio.gather(*map(self.send, self.values["accounts"]))

    async def audit(self):
        return await audit(self.runtime, "eu")

    async def release(self, **which):
        return await release(self.runtime, **which)

    async def status(self):
        return (await feed_status(self.runtime, "eu"))[0]

    async def standing(self, kind="price", marketplace="DE"):
        place = (kind, "" if kind == "inventory" else marketplace)
        return next(
            each for each in (await self.status()).standings if (each.kind, each.marketplace) == place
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


@pytest.fixture
async def merchant(database, clock):
    """Everything goes by feed, and any first price passes, unless a test sets `patch_below` or `read_first`."""
    with Sandbox(now=clock.now) as amazon:
        amazon.sp_api.catalogue.size = 12
        values = {
            "database_url": database,
            "feeds": {"patch_below": 0, "read_first": False},
            **amazon.settings(ads=False, sp_api=True),
        }
        merchant = Merchant(amazon, clock, values)
        async with open_runtime(parse_settings(values), clock) as merchant.runtime:
            yield merchant

"""Figures chosen by hand, put where `analytics.stock_cover` reads them. Days count back from the shop's today."""

from itertools import count

from sellerflow.core.days import DAY
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.ingest.scope import EVERYTHING
from sellerflow.sources.fba_stock.connector import CONNECTOR

_ids = count()


class Rows:
    def __init__(self, shop, connection):
        self.shop, self.connection = shop, connection

    def day(self, ago):
        return self.shop.clock.now().date() - DAY * ago

    def insert(self, table, **values):
        slots = ", ".join(["%s"] * len(values))
        statement = f"INSERT INTO {table} ({', '.join(values)}) VALUES ({slots}) ON CONFLICT DO NOTHING"
        self.connection.execute(statement, list(values.values()))

    def cover(self, kind, owner, product, report, days_ago):
        key = {"kind": kind, "owner": owner, "product": product, "report": report}
        self.insert("sellerflow.sources", **key, first_seen_at=self.day(0), tracked_from=self.day(0))
        self.connection.execute(
            "INSERT INTO sellerflow.coverage SELECT id, unnest(%s::date[]), now(), '' FROM sellerflow.sources "
            "WHERE (kind, owner, product, report) = (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [list(map(self.day, days_ago)), *key.values()],
        )

    def orders(self, days_ago, *sales, **more):
        """Each sale is a marketplace, a SKU, its units, its channel and how many days ago it was."""
        self.cover("orders", "eu", self.shop.settings.accounts["eu"].stored_seller_key, "orders", days_ago)
        for code, sku, units, channel, ago in sales:
            at = f"{self.day(ago)} 23:30Z"
            line = {"marketplace": code, "sku": sku, "quantity": units, "fulfillment_channel": channel}
            times = dict.fromkeys(("purchased_at", "updated_at", "changed_at"), at)
            key = {"account": "eu", "order_id": next(_ids), "line_number": 1}
            self.insert("raw.amazon_order_lines", **key, **line, **times, **more)

    def ads(self, code, costs, ago=1):
        """Each unit of cost pays for one click."""
        place = {
            "account": "eu",
            "profile_id": code,
            "marketplace": code,
            "currency": MARKETPLACES[code].currency,
        }
        self.insert("sellerflow.ad_profiles", **place, timezone="UTC", advertiser_type="seller")
        self.cover("ads", code, "SP", "products", [ago])
        ids = dict.fromkeys(("campaign_id", "ad_group_id", "ad_id", "asin"), "1")
        for sku, cost in costs.items():
            figures = {"ad_product": "SP", "date": self.day(ago), "sku": sku, "cost": cost, "clicks": cost}
            self.insert("raw.ad_products_daily", **place, **ids, **figures)

    async def merchant(self, quantities, **fields):
        self.shop.clock.advance(seconds=1)
        rows = [{"sku": sku, "quantity": units, **fields} for sku, units in quantities.items()]
        async with self.shop.runtime() as runtime:
            await record(runtime, "eu", "inventory", read_input(runtime, "eu", "inventory", rows, None))

    async def fba(self, **places):
        """Pull this stock, by marketplace and SKU, from the sandbox."""
        self.shop.configure(accounts={"eu": {"pull": ["fba_stock"]}})
        self.shop.amazon.sp_api.fba_inventory.edit = lambda code, _: [
            {
                "sellerSku": sku,
                "inventoryDetails": {"fulfillableQuantity": units, "inboundShippedQuantity": 4},
            }
            for sku, units in places.get(code, {}).items()
        ]
        async with self.shop.runtime() as runtime:
            for pull in (await CONNECTOR.planner(runtime, EVERYTHING).night()).pulls:
                await pull.run()

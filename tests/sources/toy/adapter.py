"""How `test_promises.py` steers this source's side of Amazon, and reads what was stored."""

from pathlib import Path
from unittest.mock import patch

from sellerflow.sandbox.server import Server
from sellerflow.warehouse import migrate

from .server import VisitsApi


class Adapter:
    apis = ("sp_api",)
    table = "raw.toy_visits"
    data_path = "/visits/"
    role = "Brand Analytics"

    def __init__(self, shop, cleanup):
        self.shop = shop
        # The toy brings its own tables and server. A real source's come with the migrations and the sandbox.
        shop.query(script := Path(__file__).with_name("migration.sql").read_text())
        # Only tables that a migration creates count as ours, so the script joins the last one, which has run.
        *earlier, last = migrate.migrations()
        with_toy = (*earlier, migrate.Migration(last.name, f"{last.script}\n{script}"))
        cleanup.enter_context(patch.object(migrate, "migrations", lambda: with_toy))
        self.api = VisitsApi(shop.clock, shop.values["accounts"]["eu"]["sp_api"]["endpoint"])
        server = Server(self.api.app, 0)
        cleanup.callback(server.stop)
        shop.configure(accounts={"eu": {"settlements": False, "sp_api": {"endpoint": server.url}}})

    def stored(self):
        rows = self.shop.query("SELECT sku, day, visits FROM raw.toy_visits")
        return {(row.sku, row.day): row.visits for row in rows}

    def truth(self, days):
        return {(sku, day): visits for day in days for sku, visits in self.api.visits(day).items()}

    def answer_empty(self, empty):
        self.api.empty = empty

    def remove_role(self):
        self.api.has_role = False

from datetime import timedelta

import pytest

from sellerflow.runtime import open_runtime
from sellerflow.settings import parse_settings
from sellerflow.sources.costs.importing import import_costs
from tests.support.merchant import text
from tests.support.services import query

ACCOUNTS = {
    "eu": {"region": "eu", "seller_id": "A1", "marketplaces": ["DE", "GB"]},
    "us": {"region": "na", "seller_id": "A2", "marketplaces": ["US"]},
}


class Books:
    """A seller who only imports costs."""

    def __init__(self, database, clock, folder):
        self.database, self.clock, self.file = database, clock, folder / "costs.csv"
        self.values = {"database_url": database, "home": str(folder / "home"), "accounts": ACCOUNTS}

    def day(self, offset=0):
        return self.clock.now().date() + timedelta(days=offset)

    async def load(self, *lines, **options):
        self.file.write_text("\n".join(["sku,unit_cost,currency,valid_from,marketplace", *lines]) + "\n")
        return text(await import_costs(self.runtime, self.file, **options))

    def cost(self, days=0, account="eu", marketplace="DE", sku="A"):
        """The cost on the day that is so many days from today."""
        statement = "SELECT * FROM sellerflow.unit_cost(%s, %s, %s, %s)"
        rows = query(self.database, statement, account, marketplace, sku, self.day(days))
        return next((f"{amount.normalize():f} {currency}" for amount, currency in rows), None)

    def rows(self):
        return query(self.database, "SELECT xmin::text, * FROM raw.seller_sku_costs ORDER BY 2, 3, 4, 5")


@pytest.fixture
async def books(database, clock, tmp_path):
    books = Books(database, clock, tmp_path)
    async with open_runtime(parse_settings(books.values), clock) as books.runtime:
        yield books

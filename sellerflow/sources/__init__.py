"""The registry of sources. Each source has a folder here, and the rest of the product sees only its `Connector`.

The registry names modules instead of importing them, so that `--help` can list the sources without loading any.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sellerflow.ingest.connector import Connector

CONNECTORS = {
    "ads": "sellerflow.sources.ads.connector",
    "settlements": "sellerflow.sources.settlements.connector",
    "orders": "sellerflow.sources.orders.connector",
    "fba_stock": "sellerflow.sources.fba_stock.connector",
    "payouts": "sellerflow.sources.payouts.connector",
    "exchange_rates": "sellerflow.sources.exchange_rates.connector",
    "costs": "sellerflow.sources.costs.connector",
}
"""Each source's name, and the module that holds its `CONNECTOR`. Sources are shown in this order."""


def load_connectors() -> "list[Connector]":
    return [import_module(module).CONNECTOR for module in CONNECTORS.values()]

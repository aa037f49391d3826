from contextlib import ExitStack
from importlib import import_module

import pytest

from sellerflow.sources import CONNECTORS


@pytest.fixture
def open_source(open_shop, monkeypatch):
    """Opens a shop that pulls one source, and returns that source's adapter."""
    with ExitStack() as cleanup:

        def open_(name):
            if name == "toy":
                monkeypatch.setitem(CONNECTORS, "toy", "tests.sources.toy.connector")
            adapter = import_module(f"tests.sources.{name}.adapter").Adapter
            shop = open_shop(apis=adapter.apis)
            return adapter(shop, cleanup)

        yield open_

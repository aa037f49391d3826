"""What `sellerflow sandbox` gives a new user."""

import tomllib

import pytest

from sellerflow.core.clock import Clock
from sellerflow.settings import parse_settings


@pytest.fixture
def clock():
    return Clock()


def test_the_sandbox_turns_on_what_profit_needs_and_leaves_costs_that_import_and_are_never_overwritten(
    sellerflow, shop
):
    sellerflow.write_settings(shop.values)
    costs = sellerflow.folder / "sandbox-costs.csv"

    with sellerflow.start("sandbox") as sandbox:
        url = sandbox.stdout.readline().partition(" on ")[2].partition(". ")[0]

    settings = parse_settings(tomllib.loads((sellerflow.folder / "sandbox.toml").read_text()))
    assert (settings.reporting_currency, settings.ads.reports) == ("EUR", ["campaigns", "products"])
    assert url.startswith("http://127.0.0.1:") and str(settings.exchange_rates.endpoint).startswith(url)
    assert {tuple(each.pull) for each in settings.accounts.values()} == {("orders", "fba_stock", "payouts")}
    assert sellerflow("costs", "import", costs.name).returncode == 0
    stored = {row.sku: row.unit_cost for row in shop.query("SELECT * FROM raw.seller_sku_costs")}
    assert stored.keys() == shop.amazon.trade.unit_costs("eu").keys()

    costs.write_text("mine")
    with sellerflow.start("sandbox") as sandbox:
        assert "listening" in sandbox.stdout.readline()
    assert costs.read_text() == "mine"

from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from sellerflow.sandbox import Sandbox
from tests.support.prefect.provisioning import provisioned
from tests.support.servers.redis import RedisServer
from tests.support.servers.webhooks import serve_webhook
from tests.support.services import create_database, query

_SPEND = "SELECT account, sum(cost) FROM raw.ad_spend_daily WHERE date = %s GROUP BY 1"


class Agency:
    """Three sellers with ads and a price file each, Redis, an alert channel, and a server to deploy to."""

    accounts = ("anna", "ben", "cara")

    def __init__(self, stack, folder, prefect, postgres, marketplaces):
        self.stack, self.folder, self.marketplaces = stack, folder, marketplaces
        sandbox = Sandbox(accounts=dict.fromkeys(self.accounts, marketplaces), campaigns=1)
        self.amazon = stack.enter_context(sandbox)
        self.amazon.ads.queue_time = self.amazon.sp_api.feeds.processing_time = timedelta()
        self.amazon.sp_api.finances.orders_per_day = 1
        self.database, self.channel = create_database(postgres), serve_webhook(stack)
        redis = RedisServer(folder)
        redis.start()
        stack.callback(redis.kill)
        self.values = {
            **self.amazon.settings(sp_api=True),
            "database_url": self.database,
            "redis_url": redis.url,
            "pool": {"run_per_account": True},
            "ads": {"lookback_days": 3, "history_days": 3, "poll_interval": "1s", "reports": ["campaigns"]},
            "settlements": {"history_days": 3},
            "feeds": {"poll_interval": "1s", "patch_below": 0, "read_first": False},
            "alerts": {"urls": [self.channel.url]},
        }
        for name, account in self.values["accounts"].items():
            account["ads"]["skip"] = ["SB", "SD"]
            account["sources"] = {"price": {"file": str(folder / f"{name}.csv")}}
        self.server = stack.enter_context(provisioned(prefect.url))

    def deploy(self):
        self.server.deploy(self.values)

    def sku(self, account):
        return self.amazon.sp_api.catalogue.skus(account)[0]

    def write_prices(self, price):
        for account in self.accounts:
            rows = [f"{self.sku(account)},{code},{price}" for code in self.marketplaces]
            (self.folder / f"{account}.csv").write_text("\n".join(["sku,marketplace,price", *rows]))

    def children(self, parent):
        """The runs that the parent started for its accounts, the oldest first."""
        runs = self.server.find("flow_runs", flow_runs={"parent_flow_run_id": {"any_": [parent]}})
        return sorted((run for run in runs if run["deployment_id"]), key=lambda run: run["created"])

    def assert_spend_is_loaded(self):
        day = datetime.now(UTC).date() - timedelta(days=2)
        stored = dict(query(self.database, _SPEND, day))
        assert set(stored) == set(self.accounts)
        totals = self.amazon.ads.totals(day, day)
        assert sum(stored.values()) == sum(each.cost for key, each in totals.items() if key[1] == "SP")


@pytest.fixture
def open_agency(tmp_path, shared_prefect, postgres):
    with ExitStack() as stack:
        yield lambda *marketplaces: Agency(stack, tmp_path, shared_prefect, postgres, marketplaces)

from contextlib import ExitStack
from datetime import timedelta

import pytest

from sellerflow.sandbox import Sandbox
from tests.support.commands import Command
from tests.support.prefect.provisioning import DATABASE_PASSWORD, provisioned
from tests.support.servers.webhooks import serve_webhook
from tests.support.services import create_database


class Installation:
    """A seller with ads and a price file in two marketplaces, two alert channels, and a server to deploy to."""

    def __init__(self, stack, folder, prefect, postgres):
        self.stack, self.folder, self.prefect = stack, folder, prefect
        self.amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE", "FR"]}))
        self.amazon.ads.queue_time = timedelta(seconds=3)
        self.amazon.sp_api.feeds.processing_time = timedelta(seconds=1)
        self.amazon.sp_api.quotas.lift()
        self.amazon.sp_api.finances.orders_per_day = 2
        self.skus = self.amazon.sp_api.catalogue.skus("eu")[:3]
        self.database = create_database(postgres).replace("sellerflow@", f"sellerflow:{DATABASE_PASSWORD}@")
        self.steady, self.flaky = serve_webhook(stack), serve_webhook(stack)
        self.values = {
            **self.amazon.settings(sp_api=True),
            "database_url": self.database,
            "timezone": "Europe/Berlin",
            "ads": {"lookback_days": 7, "history_days": 7, "poll_interval": "1s"},
            "settlements": {"history_days": 7},
            "feeds": {"poll_interval": "1s", "patch_below": 0, "read_first": False},
            "alerts": {
                "urls": [self.steady.url, self.flaky.url],
                "heartbeat_url": serve_webhook(stack).http_url,
            },
        }
        self.values["accounts"]["eu"]["sources"] = {"price": {"file": "prices.csv"}}
        self.write_prices("20.00")
        self.server = stack.enter_context(provisioned(prefect.url))
        self.sellerflow = Command(folder, {"PREFECT_API_URL": prefect.url})
        self._outputs, self._log_start = [], (prefect.home / "server.log").stat().st_size

    def write_prices(self, price):
        rows = [f"{sku},{code},{price}" for sku in self.skus for code in ("DE", "FR")]
        (self.folder / "prices.csv").write_text("\n".join(["sku,marketplace,price", *rows]))

    def deploy(self, *flags):
        self.sellerflow.write_settings(self.values)
        result = self.sellerflow("deploy", *flags)
        assert result.returncode == 0, result.stderr
        self._outputs += [result.stdout, result.stderr]
        return result

    def leaked_secrets(self, **more_places):
        alerts = self.steady.accepted + self.flaky.accepted + self.flaky.refused
        log = (self.prefect.home / "server.log").read_bytes()[self._log_start :].decode()
        return self.server.leaked_secrets(alerts=alerts, output=[*self._outputs, log], **more_places)


@pytest.fixture(scope="module")
def installation(tmp_path_factory, shared_prefect, postgres):
    with ExitStack() as stack:
        yield Installation(stack, tmp_path_factory.mktemp("installation"), shared_prefect, postgres)

"""Commands whose Prefect server freezes, dies or is only slow, and what they still tell the channels."""

import asyncio
import signal
import time
from contextlib import ExitStack

import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings

from blocks.client import prefect_client
from deployments.server.watchdog import while_prefect_answers
from sellerflow.core.clock import Clock
from sellerflow.errors import Unreachable
from tests.support.commands import PrefectServer, wait_until
from tests.support.ports import free_port


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def heartbeat(open_webhook):
    return open_webhook()


@pytest.fixture
def shop(open_shop, sellerflow, webhook, heartbeat):
    """Its one source is stale, and its reports never leave Amazon's queue."""
    shop = open_shop(ads={"poll_interval": 0.5, "api": "v3"})
    shop.amazon.ads.queue_time = None
    shop.configure(alerts={"urls": [webhook.url], "heartbeat_url": heartbeat.http_url})
    sellerflow.write_settings(shop.values)
    return shop


def assert_gave_up(command, address, since):
    out, errors = command.communicate()
    assert time.monotonic() - since < 45
    assert command.returncode == 1
    assert f"the Prefect server at {address}" in out + errors
    assert "hunter2" not in out + errors and "Traceback" not in errors


@pytest.mark.usefixtures("shared_prefect", "starting_up")  # For test_up.py, which then need not wait for it.
def test_commands_name_a_frozen_server_and_end_and_the_alerts_still_go(
    shop, sellerflow, shared_prefect, webhook, heartbeat
):
    sellerflow.env["PREFECT_API_URL"] = shared_prefect.url.replace("//", "//me:hunter2@")
    with ExitStack() as stack:
        backfill = stack.enter_context(sellerflow.start("backfill"))
        wait_until(lambda: shop.amazon.count("get_report"))
        stack.enter_context(shared_prefect.frozen())
        since = time.monotonic()
        late = [stack.enter_context(sellerflow.start(command)) for command in ("freshness", "deploy")]

        for command in (backfill, *late):
            assert_gave_up(command, shared_prefect.url, since)

    (title,) = webhook.titles
    assert "stale" in title
    assert not heartbeat.called.is_set()


@pytest.fixture
def own_server(tmp_path, sellerflow):
    server = PrefectServer(tmp_path)
    sellerflow.env["PREFECT_API_URL"] = server.url
    try:
        server.start()
        yield server
    finally:
        server.stop(signal.SIGKILL)


@pytest.mark.long
@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGKILL])
def test_a_server_lost_in_the_middle_of_freshness_costs_no_alert(shop, sellerflow, own_server, webhook, stop):
    webhook.answering.clear()
    with sellerflow.start("freshness") as freshness:
        wait_until(webhook.called.is_set)
        own_server.process.send_signal(stop)
        webhook.answering.set()

        assert_gave_up(freshness, own_server.url, time.monotonic())

    assert webhook.titles == ["1 source is stale"]


def test_work_may_outlast_the_limit_and_a_pause_of_the_server_is_forgiven(shared_prefect):
    async def work():
        with shared_prefect.frozen(), pytest.raises(Unreachable, match="did not answer within 2 s"):
            async with prefect_client(2) as client:
                await client.hello()
        await asyncio.sleep(6)
        return "done"

    with temporary_settings({PREFECT_API_URL: shared_prefect.url}):
        assert while_prefect_answers(work, max_silence=7) == "done"


@pytest.mark.long  # tests/warehouse/test_refusals.py takes the same path in CI.
def test_a_night_on_a_server_says_that_the_database_is_down(shop, sellerflow, prefect_api, webhook):
    down = f"postgresql://127.0.0.1:{free_port()}/db"

    assert sellerflow("nightly", PREFECT_API_URL=prefect_api, SELLERFLOW_DATABASE_URL=down).returncode == 1
    assert webhook.titles == ["the database is down"]

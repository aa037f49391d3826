"""Commands whose Prefect server freezes, dies or is only slow, and what they still tell the channels."""

import asyncio
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from blocks.client import prefect_client
from deployments.server.watchdog import while_prefect_answers
from sellerflow.core.clock import Clock
from sellerflow.errors import Unreachable
from sellerflow.sandbox import Sandbox
from tests.support.commands import Command, wait_until
from tests.support.prefect.free_plan import free_plan
from tests.support.prefect.provisioning import using_server
from tests.support.prefect.workers import Server
from tests.support.servers.ports import free_port
from tests.support.servers.webhooks import serve_webhook
from tests.support.services import create_database


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture(scope="module")
def ended(tmp_path_factory, postgres, shared_prefect):
    """Five commands that lose their server at about the same time, so that their deadlines run together.

    Each has ended while the server was still frozen or gone.
    """
    commands = {}
    with ExitStack() as stack:
        amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE"]}))
        amazon.ads.queue_time = None

        def prepare(name, address=shared_prefect.url):
            """A seller whose one source is stale, with a database and channels that no other command uses."""
            folder, webhook, heartbeat = (
                tmp_path_factory.mktemp("loss"),
                serve_webhook(stack),
                serve_webhook(stack),
            )
            env = {"PREFECT_API_URL": address.replace("//", "//me:hunter2@"), "SELLERFLOW_HOME": str(folder)}
            sellerflow = Command(folder, env)
            values = {"database_url": create_database(postgres), **amazon.settings()}
            values["ads"] = {"poll_interval": "5s", "api": "v3", "history_days": 7}
            values["alerts"] = {"urls": [webhook.url], "heartbeat_url": heartbeat.http_url}
            sellerflow.write_settings(values)
            commands[name] = SimpleNamespace(
                sellerflow=sellerflow, address=address, webhook=webhook, heartbeat=heartbeat
            )
            return commands[name]

        def start(each, command):
            each.process = stack.enter_context(each.sellerflow.start(command))

        def start_freshness_and_hold_its_alert(each):
            each.webhook.answering.clear()
            start(each, "freshness")
            wait_until(each.webhook.called.is_set)
            return each.webhook

        start(prepare("backfill, frozen midway"), "backfill")
        # Leaving the proxy drops its connections and closes its port, as killing the server would.
        with free_plan(stack.enter_context(Server(shared_prefect.url)), kinds=()) as proxy:
            held = start_freshness_and_hold_its_alert(prepare("freshness, killed midway", proxy))
        held.answering.set()
        wait_until(lambda: amazon.count("get_report"))
        held = start_freshness_and_hold_its_alert(prepare("freshness, frozen midway"))
        with shared_prefect.frozen():
            held.answering.set()
            for command in ("freshness", "deploy"):
                start(prepare(f"{command}, already frozen"), command)
            for each in commands.values():
                each.out, each.errors = each.process.communicate()
    return commands


def test_each_command_gives_up_at_its_deadline_and_names_the_server(ended):
    assert len(ended) == 5
    for name, each in ended.items():
        # Only our own deadline gives this message. Prefect's client alone would keep trying for minutes.
        assert f"the Prefect server at {each.address} has not answered for 25 s" in each.errors, name
        assert each.process.returncode == 1, name
        assert "hunter2" not in each.out + each.errors and "Traceback" not in each.errors, name


@pytest.mark.parametrize("when", ["already frozen", "frozen midway", "killed midway"])
def test_freshness_still_alerts_and_only_once(ended, when):
    assert ended[f"freshness, {when}"].webhook.titles == ["1 source is stale"]


def test_without_a_server_no_heartbeat_is_sent_and_other_commands_do_not_alert(ended):
    others = [ended["backfill, frozen midway"], ended["deploy, already frozen"]]

    assert not any(each.heartbeat.called.is_set() for each in (ended["freshness, already frozen"], *others))
    assert [each.webhook.titles for each in others] == [[], []]


def test_work_may_outlast_the_limit_and_a_pause_of_the_server_is_forgiven(shared_prefect, monkeypatch):
    async def work():
        with shared_prefect.frozen(), pytest.raises(Unreachable, match="did not answer within 2 s"):
            async with prefect_client(2) as client:
                await client.hello()
        await asyncio.sleep(6)
        return "done"

    monkeypatch.setenv("PREFECT_API_URL", shared_prefect.url)
    with using_server(shared_prefect.url):
        assert while_prefect_answers(work, max_silence=7) == "done"


def test_a_night_on_a_server_says_that_the_database_is_down(shop, sellerflow, prefect_api, webhook):
    shop.configure(database_url=f"postgresql://127.0.0.1:{free_port()}/db", alerts={"urls": [webhook.url]})
    sellerflow.write_settings(shop.values)

    assert sellerflow("nightly", PREFECT_API_URL=prefect_api).returncode == 1
    assert webhook.titles == ["the database is down"]

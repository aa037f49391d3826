"""`sellerflow up` opens the private Postgres and the Prefect server that a release left in its home.

Every release keeps the same two databases there, so the first release stands for all. Its settings have no password.
"""

import os
import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import httpx
import pytest

from sellerflow.sandbox import Sandbox
from tests.support.prefect.workers import SKIP_BLOCK_TYPES, Server, process_tree, still_running
from tests.support.servers.ports import free_port
from tests.upgrade.installations import FIRST, RELEASES, TODAY, install

pytestmark = [pytest.mark.slow, pytest.mark.release]

QUICK = {"PREFECT_WORKER_QUERY_SECONDS": "2", **SKIP_BLOCK_TYPES}


@contextmanager
def up(command, port):
    with command.start("up", "--port", port, **QUICK) as process:
        assert any("sellerflow is up" in line for line in process.stdout), process.stderr.read()
        with Server(f"http://127.0.0.1:{port}/api") as server:
            yield process, server


def deployment_ids(server):
    return {name: each["id"] for name, each in server.named("deployments").items()}


@pytest.fixture(scope="module")
def seen(tmp_path_factory, prefect_database):
    """The release runs `up` and records a price. Today's `up` sends it, and then its server freezes."""
    folder, seen = tmp_path_factory.mktemp("one-machine"), SimpleNamespace(port=free_port())
    (folder / "home/server").mkdir(parents=True)
    shutil.copy(prefect_database, folder / "home/server/prefect.db")
    env = {"SELLERFLOW_HOME": str(folder / "home")}
    old, new = install(RELEASES[FIRST]).command(folder, env), TODAY.command(folder, env)
    with ExitStack() as stack:
        amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE"]}))
        stack.callback(new, "db", "stop")
        catalogue = amazon.sp_api.catalogue
        catalogue.add_listing("eu", "MAT", price=20, quantity=10)
        old.write_settings({"accounts": amazon.settings(ads=False, sp_api=True)["accounts"]})
        (folder / "prices.csv").write_text("sku,price\nMAT,21\n")
        # This release sets Prefect's address only through the environment, so Prefect must not be imported yet.
        with up(old.cold, seen.port) as (_, server):
            server.pause_schedules()
            seen.deployments_before = deployment_ids(server)
        assert old("feeds", "enqueue", "price", "prices.csv", "--account", "eu").returncode == 0
        assert old("db", "stop").returncode == 0

        process, server = stack.enter_context(up(new, seen.port))
        seen.deployments_after = deployment_ids(server)
        seen.run = server.ended(server.start("feeds-send"))
        seen.sent = [write.values for write in catalogue.history if write.channel != "seller"]
        blocks = f"http://127.0.0.1:{seen.port}/api/block_documents/filter"
        seen.for_other_host = httpx.post(blocks, headers={"Host": "elsewhere.example"}, timeout=60)

        processes = process_tree(process.pid)
        pid = subprocess.check_output(
            ["pgrep", "-P", str(process.pid), "-f", "deployments.local.prefect_server"]
        )
        os.kill(int(pid), signal.SIGSTOP)
        _, seen.errors = process.communicate()
        seen.status, seen.left_running = process.returncode, still_running(processes)
    return seen


def test_up_carries_on_with_the_home_and_settings_of_a_release(seen):
    assert seen.deployments_before and seen.deployments_before.items() <= seen.deployments_after.items()
    assert seen.run["state_name"] == "Completed"
    assert seen.sent == [{"price": 21}]


def test_settings_with_no_password_work_with_a_warning(seen):
    assert seen.for_other_host.is_success
    assert "NO PASSWORD" in seen.errors and "any host name" in seen.errors


def test_up_ends_when_its_server_freezes(seen):
    assert seen.status == 1 and f"127.0.0.1:{seen.port}/api has not answered for 60 s" in seen.errors
    assert seen.left_running == []

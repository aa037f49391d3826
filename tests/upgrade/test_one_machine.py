"""`sellerflow up` opens the private Postgres and the Prefect server that a release left in its home."""

import shutil
from contextlib import contextmanager

import pytest

from sellerflow.sandbox import Sandbox
from tests.support.ports import free_port
from tests.support.workers import Server
from tests.upgrade.installations import NEW_HOMES, RELEASES, TODAY, install


@contextmanager
def up(command, port):
    with command.start("up", "--port", port, PREFECT_WORKER_QUERY_SECONDS="1") as process:
        assert any("sellerflow is up" in line for line in process.stdout), process.stderr.read()
        with Server(f"http://127.0.0.1:{port}/api") as server:
            yield server


@pytest.mark.parametrize("name", NEW_HOMES)
def test_up_carries_on_with_the_home_and_settings_of_a_release(tmp_path, name, prefect_database):
    (tmp_path / "home").mkdir(mode=0o700)
    (tmp_path / "home/server").mkdir(mode=0o700)
    shutil.copy(prefect_database, tmp_path / "home/server/prefect.db")
    env, port = {"SELLERFLOW_HOME": str(tmp_path / "home")}, free_port()
    old, new = install(RELEASES[name]).command(tmp_path, env), TODAY.command(tmp_path, env)
    with Sandbox(accounts={"eu": ["DE"]}) as amazon:
        catalogue = amazon.sp_api.catalogue
        catalogue.add_listing("eu", "MAT", price=20, quantity=10)
        old.write_settings(amazon.settings(ads=False, sp_api=True))
        (tmp_path / "prices.csv").write_text("sku,price\nMAT,21\n")
        try:
            with up(old, port) as server:
                server.pause_schedules()
                deployments = {name: each["id"] for name, each in server.named("deployments").items()}
            assert old("feeds", "enqueue", "price", "prices.csv", "--account", "eu").returncode == 0
            assert old("db", "stop").returncode == 0

            with up(new, port) as server:
                now = server.named("deployments")
                assert {name: now[name]["id"] for name in deployments} == deployments
                assert server.ended(server.start("feeds-send"))["state_name"] == "Completed"
            sent = [write.values for write in catalogue.history if write.channel != "seller"]
            assert sent == [{"price": 21}]
        finally:
            new("db", "stop")

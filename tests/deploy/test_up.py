import signal
import socket
import subprocess
from datetime import timedelta

import httpx
import pytest

from deployments.prefect_trouble import prefect_trouble
from sellerflow.sandbox import Sandbox
from sellerflow.warehouse.private import PrivatePostgres
from tests.support.ports import free_port
from tests.support.services import query
from tests.support.workers import Server, family

ACCOUNT = {"accounts": {"eu": {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}}}


@pytest.mark.long
def test_up_serves_behind_a_password_outlives_a_stopped_database_and_leaves_nothing(sellerflow):
    port, postgres = free_port(), PrivatePostgres(sellerflow.folder / "home")
    address, password = f"http://127.0.0.1:{port}", {"PREFECT_SERVER_API_AUTH_STRING": "admin:word"}
    with Sandbox(accounts={"eu": ["DE"]}) as amazon:
        amazon.ads.queue_time = timedelta()
        sellerflow.write_settings({**amazon.settings(), "ads": {"history_days": 3, "poll_interval": "1s"}})
        with sellerflow.start("up", "--port", port, **password) as up, Server(f"{address}/api") as server:
            try:
                assert any(address in line for line in up.stdout), up.stderr.read()
                assert httpx.get(address).is_success or httpx.get(address).is_redirect
                assert httpx.post(f"{address}/api/block_documents/filter").status_code == 401
                foreign = httpx.get(f"{address}/api/health", headers={"Origin": "https://elsewhere.example"})
                assert "access-control-allow-origin" not in foreign.headers
                assert "already running" in sellerflow("up", "--port", free_port()).stderr

                server.auth = ("admin", "word")
                postgres.stop()
                assert server.ended(server.start("backfill"))["state_name"] == "Completed"
                assert query(postgres.start(), "SELECT count(*) FROM raw.ad_spend_daily")[0][0] > 0
                assert (sellerflow.folder / "home/server/concurrency_leases").is_dir()
                started = family(up.pid)
            finally:
                up.send_signal(signal.SIGINT)
                _, warnings = up.communicate()
    assert up.returncode == 0
    assert "NO ALERT CHANNEL IS SET" in warnings and "Traceback" not in warnings
    assert not postgres.is_running()
    assert (
        subprocess.run(["ps", "-o", "pid=", "-p", ",".join(map(str, started))], capture_output=True).stdout
        == b""
    )


def test_up_names_a_port_that_is_taken(sellerflow):
    sellerflow.write_settings(ACCOUNT)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = sellerflow("up", "--port", taken.getsockname()[1])
    assert result.returncode == 2 and "--port" in result.stderr


@pytest.mark.parametrize(
    ("address", "status", "fix"),
    [
        ("http://127.0.0.1:4200", 404, "such as http://127.0.0.1:4200/api"),
        ("127.0.0.1:4200/api", None, "such as http://127.0.0.1:4200/api"),
        ("http://127.0.0.1:4200/api", 401, "PREFECT_API_AUTH_STRING"),
        ("http://127.0.0.1:4200/api", None, "Check that it is running"),
    ],
)
def test_trouble_with_the_server_gets_its_own_fix_and_is_not_quoted(monkeypatch, address, status, fix):
    monkeypatch.setenv("PREFECT_API_URL", address)
    error = httpx.ConnectError("hunter2")
    if status:
        request = httpx.Request("GET", f"{address}/hello")
        error = httpx.HTTPStatusError("hunter2", request=request, response=httpx.Response(status))

    message = str(prefect_trouble(error))

    assert fix in message and "hunter2" not in message


def test_deploy_without_a_server_says_what_to_set(sellerflow):
    sellerflow.write_settings(ACCOUNT)
    result = sellerflow("deploy")
    assert result.returncode == 2 and "PREFECT_API_URL is not set" in result.stderr

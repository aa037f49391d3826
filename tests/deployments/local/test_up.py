import json
import os
import signal
import socket
import sqlite3
import subprocess
import tomllib
from contextlib import closing
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import httpx
import pytest
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from deployments.server.errors import prefect_trouble
from sellerflow.sandbox import Sandbox
from sellerflow.warehouse.private import PrivatePostgres
from tests.support.commands import wait_until
from tests.support.ports import free_port
from tests.support.services import query
from tests.support.workers import Server, family

ACCOUNT = {"accounts": {"eu": {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}}}


def answer_to_websocket(port, host, login):
    """The connection is always to loopback. `host` goes only into the Host header."""
    try:
        with (
            socket.create_connection(("127.0.0.1", port)) as line,
            connect(f"ws://{host}:{port}/api/events/in", sock=line, subprotocols=["prefect"]) as events,
        ):
            events.send(json.dumps({"type": "auth", "token": login}))
            return json.loads(events.recv())["type"]
    except WebSocketException:
        return "closed"


def finished_run(server, database, days_ago):
    """A run with a subflow. Each has a task, a log line and an artifact."""
    then = f"{datetime.now(UTC) - timedelta(days=days_ago):%Y-%m-%d %H:%M:%S.%f}"
    flow, task = server.post("/flows/", json={"name": "past"}).json()["id"], None
    runs = []
    for _ in ("parent", "subflow"):
        run = server.post("/flow_runs/", json={"flow_id": flow, "parent_task_run_id": task}).json()["id"]
        task = server.post(
            "/task_runs/", json={"flow_run_id": run, "task_key": "a", "dynamic_key": "0"}
        ).json()["id"]
        server.post(
            "/logs/",
            json=[{"name": "a", "level": 20, "message": "a", "timestamp": f"{then}Z", "flow_run_id": run}],
        )
        server.post("/artifacts/", json={"type": "markdown", "data": "a", "flow_run_id": run})
        runs.append(run)
    for run in runs:
        for kind in ("RUNNING", "COMPLETED"):
            server.post(f"/flow_runs/{run}/set_state", json={"state": {"type": kind}, "force": True})
    # The API takes no time in the past.
    database.execute("UPDATE flow_run SET end_time = ? WHERE id IN (?, ?)", [then, *runs])
    return runs


def what_is_left(database, runs):
    ids = ", ".join("?" * len(runs))
    tables = {"flow_run": "id", "task_run": "flow_run_id", "log": "flow_run_id", "artifact": "flow_run_id"}
    return [
        database.execute(f"SELECT count(*) FROM {table} WHERE {column} IN ({ids})", runs).fetchone()[0]
        for table, column in tables.items()
    ]


def test_a_new_installation_is_closed_to_strangers_open_to_our_commands_and_forgets_old_runs(starting_up):
    sellerflow, up, port = starting_up
    address, folder = f"http://127.0.0.1:{port}", sellerflow.folder / "home/server"
    password = tomllib.loads((sellerflow.folder / "sellerflow.toml").read_text())["server"]["password"]

    with Server(f"{address}/api") as server:
        said = "".join(takewhile(lambda line: "Ctrl-C" not in line, up.stdout))
        assert f"admin:PASSWORD, where PASSWORD is the password under [server] in {sellerflow.folder}" in said
        server.auth = ("admin", password)
        run = server.start("freshness")

        blocks = f"{address}/api/block_documents/filter"
        assert httpx.post(blocks).status_code == 401
        for host, status in (("localhost", 200), ("elsewhere.example", 400)):
            assert (
                httpx.post(blocks, auth=server.auth, headers={"Host": f"{host}:{port}"}).status_code == status
            )
        assert answer_to_websocket(port, "localhost", f"admin:{password}") == "auth_success"
        assert answer_to_websocket(port, "localhost", "admin:guess") == "closed"
        assert answer_to_websocket(port, "elsewhere.example", f"admin:{password}") == "closed"

        doctor = sellerflow("doctor", "--json", PREFECT_API_URL=f"{address}/api")
        checks = {check["name"]: check["result"] for check in json.loads(doctor.stdout)["checks"]}
        assert (checks["Prefect"], checks["worker"]) == ("ok", "ok")

        with closing(sqlite3.connect(folder / "prefect.db", timeout=60, isolation_level=None)) as stored:
            old, recent = finished_run(server, stored, 31), finished_run(server, stored, 29)
            wait_until(lambda: what_is_left(stored, old) == [0, 0, 0, 0], 60)
            assert what_is_left(stored, recent) == [2, 2, 2, 2]
            assert server.ended(run)["state_name"] == "Completed"
            seen = [*stored.iterdump(), str(server.find("block_documents", include_secrets=True))]
        seen.append(
            subprocess.check_output(["ps", "-ww", "-o", "args=", *map(str, family(up.pid))], text=True)
        )
        up.send_signal(signal.SIGINT)
        seen += [said, doctor.stdout, *up.communicate(), *(log.read_text() for log in folder.glob("*.log"))]

    assert up.returncode == 0
    assert not [text for text in seen if password in text or "NO PASSWORD" in text]


@pytest.mark.long
def test_up_without_a_password_works_with_a_warning_and_ends_when_its_server_freezes(sellerflow, database):
    port = free_port()
    sellerflow.write_settings(ACCOUNT | {"database_url": database})
    with sellerflow.start("up", "--port", port) as up:
        assert any("is up" in line for line in up.stdout), up.stderr.read()
        blocks = f"http://127.0.0.1:{port}/api/block_documents/filter"
        assert httpx.post(blocks, headers={"Host": "elsewhere.example"}).is_success
        started = family(up.pid)
        server = subprocess.check_output(
            ["pgrep", "-P", str(up.pid), "-f", "deployments.local.prefect_server"]
        )
        os.kill(int(server), signal.SIGSTOP)
        _, errors = up.communicate(timeout=150)

    assert "NO PASSWORD" in errors and "any host name" in errors
    assert up.returncode == 1 and f"127.0.0.1:{port}/api has not answered" in errors
    assert not subprocess.run(
        ["ps", "-o", "pid=", "-p", ",".join(map(str, started))], capture_output=True
    ).stdout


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
        ("http://me:hunter2@127.0.0.1:4200/api?key=hunter2", None, "at http://127.0.0.1:4200/api does"),
        ("me:hunter2/@127.0.0.1:4200/api", None, "at 127.0.0.1:4200/api does"),
        ("http://me:hunter2?@127.0.0.1:4200/api", None, "at PREFECT_API_URL does"),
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

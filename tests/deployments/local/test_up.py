"""`sellerflow init` and then `sellerflow up`, by a user whose Prefect profile names another server."""

import json
import shutil
import signal
import socket
import sqlite3
import subprocess
import tomllib
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from types import SimpleNamespace

import httpx
import pytest
import tomlkit
from websockets.exceptions import WebSocketException
from websockets.sync.client import connect

from sellerflow.sandbox import Sandbox
from sellerflow.settings.schedules import Schedules
from sellerflow.warehouse.private import PrivatePostgres
from tests.support.commands import Command, wait_until
from tests.support.prefect.workers import SKIP_BLOCK_TYPES, Server, process_tree, still_running
from tests.support.servers.ports import free_port
from tests.support.services import query

ACCOUNT = {"accounts": {"eu": {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}}}
QUICK = {"PREFECT_SERVER_SERVICES_DB_VACUUM_LOOP_SECONDS": "2", "PREFECT_WORKER_QUERY_SECONDS": "2"}


def answer_to_websocket(port, host, login):
    """The connection is always to loopback. `host` goes only into the Host header."""
    try:
        with (
            socket.create_connection(("127.0.0.1", port)) as connection,
            connect(f"ws://{host}:{port}/api/events/in", sock=connection, subprotocols=["prefect"]) as events,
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


def count_rows(database, runs):
    ids = ", ".join("?" * len(runs))
    tables = {"flow_run": "id", "task_run": "flow_run_id", "log": "flow_run_id", "artifact": "flow_run_id"}
    return [
        database.execute(f"SELECT count(*) FROM {table} WHERE {column} IN ({ids})", runs).fetchone()[0]
        for table, column in tables.items()
    ]


def initialise(folder, amazon):
    """Run `init`, and point its settings at the sandbox. Returns the command, and the password that `init` chose."""
    other_server = {
        "PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api",
        "PREFECT_API_AUTH_STRING": "me:mine",
    }
    (folder / "profiles.toml").write_text(tomlkit.dumps({"profiles": {"work": other_server}}))
    profile = {"PREFECT_PROFILES_PATH": str(folder / "profiles.toml"), "PREFECT_PROFILE": "work"}
    sellerflow = Command(folder, {"SELLERFLOW_HOME": str(folder / "home"), "COLUMNS": "200"} | profile)
    assert sellerflow("init", "--marketplaces", "DE", "--seller-id", "A1").returncode == 0
    values = tomllib.loads((folder / "sellerflow.toml").read_text()) | amazon.settings()
    values["accounts"]["eu"]["ads"]["skip"] = ["SB", "SD"]
    values["ads"] = {"history_days": 3, "poll_interval": "1s"}
    values["schedules"] = dict.fromkeys(Schedules.model_fields, "off")
    sellerflow.write_settings(values)
    return sellerflow, values["server"]["password"]


def try_to_get_in(port, login):
    """How the server answers requests with and without the login, under its own host name and another."""
    address = f"http://127.0.0.1:{port}"
    blocks = f"{address}/api/block_documents/filter"
    return SimpleNamespace(
        ui=httpx.get(address),
        without_login=httpx.post(blocks).status_code,
        by_host={
            host: httpx.post(blocks, auth=login, headers={"Host": f"{host}:{port}"}).status_code
            for host in ("localhost", "elsewhere.example")
        },
        other_origin=httpx.get(f"{address}/api/health", headers={"Origin": "https://elsewhere.example"}),
        websocket=answer_to_websocket(port, "localhost", ":".join(login)),
        websocket_with_guess=answer_to_websocket(port, "localhost", "admin:guess"),
        websocket_for_other_host=answer_to_websocket(port, "elsewhere.example", ":".join(login)),
    )


@pytest.fixture(scope="module")
def seen(tmp_path_factory, prefect_database):
    """What was seen during one run of `up`, from its start to Ctrl-C."""
    folder, port = tmp_path_factory.mktemp("up"), free_port()
    api, server_folder = f"http://127.0.0.1:{port}/api", folder / "home/server"
    server_folder.mkdir(parents=True)
    shutil.copy(prefect_database, server_folder / "prefect.db")
    postgres = PrivatePostgres(folder / "home")
    seen = SimpleNamespace(folder=folder, api=api)
    with ExitStack() as stack:
        amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE"]}))
        amazon.ads.queue_time = timedelta()
        sellerflow, seen.password = initialise(folder, amazon)
        up = stack.enter_context(sellerflow.start("up", "--port", port, **QUICK, **SKIP_BLOCK_TYPES))
        seen.greeting = "".join(takewhile(lambda line: "Ctrl-C" not in line, up.stdout))
        assert "is up" in seen.greeting, up.stderr.read()
        server = stack.enter_context(Server(api))
        server.auth = login = ("admin", seen.password)

        postgres.stop()
        backfill = server.start("backfill")
        seen.answers = try_to_get_in(port, login)
        seen.second_up = sellerflow("up", "--port", free_port())
        stored = sqlite3.connect(server_folder / "prefect.db", timeout=60, isolation_level=None)
        stack.enter_context(closing(stored))
        old, recent = finished_run(server, stored, 31), finished_run(server, stored, 29)
        seen.backfill = server.ended(backfill)
        [(seen.spend_rows,)] = query(postgres.start(), "SELECT count(*) FROM raw.ad_spend_daily")
        wait_until(lambda: not any(count_rows(stored, old)))
        seen.old_rows, seen.recent_rows = count_rows(stored, old), count_rows(stored, recent)
        seen.doctor = sellerflow("doctor", "--json", PREFECT_API_URL=api).stdout

        seen.stored = "".join(stored.iterdump()) + str(server.find("block_documents", include_secrets=True))
        processes = process_tree(up.pid)
        seen.arguments = subprocess.check_output(
            ["ps", "-ww", "-o", "args=", *map(str, processes)], text=True
        )
        up.send_signal(signal.SIGINT)
        seen.farewell, seen.warnings = up.communicate()
        seen.status, seen.left_running = up.returncode, still_running(processes)
        seen.postgres_is_running = postgres.is_running()
    return seen


def test_it_says_where_the_server_and_its_password_are_and_that_nobody_is_alerted(seen):
    assert f"export PREFECT_API_URL={seen.api}" in seen.greeting
    assert f"admin:PASSWORD, where PASSWORD is the password under [server] in {seen.folder}" in seen.greeting
    assert "NO ALERT CHANNEL IS SET" in seen.warnings and "NO PASSWORD" not in seen.warnings + seen.greeting


def test_the_api_needs_the_password_and_an_allowed_host(seen):
    answers = seen.answers
    assert answers.ui.is_success or answers.ui.is_redirect
    assert (answers.without_login, answers.by_host) == (401, {"localhost": 200, "elsewhere.example": 400})
    assert "access-control-allow-origin" not in answers.other_origin.headers
    assert answers.websocket == "auth_success"
    assert answers.websocket_with_guess == answers.websocket_for_other_host == "closed"


def test_our_commands_log_in_by_themselves(seen):
    checks = {check["name"]: check["result"] for check in json.loads(seen.doctor)["checks"]}
    assert (checks["Prefect"], checks["worker"]) == ("ok", "ok")


def test_a_second_up_is_refused(seen):
    assert "already running" in seen.second_up.stderr


def test_a_run_starts_the_database_that_was_stopped_and_keeps_its_lease_on_disk(seen):
    assert seen.backfill["state_name"] == "Completed" and seen.spend_rows > 0
    assert (seen.folder / "home/server/concurrency_leases").is_dir()


def test_runs_are_deleted_after_thirty_days(seen):
    assert (seen.old_rows, seen.recent_rows) == ([0, 0, 0, 0], [2, 2, 2, 2])


def test_the_password_is_never_printed_logged_stored_or_passed_as_an_argument(seen):
    logs = [log.read_text() for log in (seen.folder / "home/server").glob("*.log")]
    texts = [seen.greeting, seen.farewell, seen.warnings, seen.doctor, seen.stored, seen.arguments, *logs]
    assert len(logs) == 2 and not [text for text in texts if seen.password in text]


def test_ctrl_c_stops_everything(seen):
    assert (seen.status, seen.left_running, seen.postgres_is_running) == (0, [], False)
    assert "Traceback" not in seen.warnings


def test_up_names_a_port_that_is_taken(sellerflow):
    sellerflow.write_settings(ACCOUNT)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = sellerflow("up", "--port", taken.getsockname()[1])
    assert result.returncode == 2 and "--port" in result.stderr


def test_deploy_without_a_server_says_what_to_set(sellerflow):
    sellerflow.write_settings(ACCOUNT)
    result = sellerflow("deploy")
    assert result.returncode == 2 and "PREFECT_API_URL is not set" in result.stderr

"""Which server a command talks to, and which credentials it sends."""

import base64
import shutil
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tomlkit

from deployments.server.folder import is_local_server, lock_server_folder, running_server
from tests.support.prefect.workers import SKIP_BLOCK_TYPES
from tests.support.servers.ports import free_port

ACCOUNT = {"accounts": {"eu": {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}}}


class _Refusing(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.credentials_sent.add(self.headers["Authorization"])
        self.send_error(401)

    def log_message(self, *_):
        pass


@pytest.fixture
def open_server():
    """Opens a server that records the credentials that it is sent, and refuses them."""
    with ExitStack() as stack:

        def open_(port=0):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", port), _Refusing))
            server.credentials_sent, server.url = set(), f"http://127.0.0.1:{server.server_port}/api"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield open_


@pytest.fixture
def logged_in(sellerflow, open_server):
    """The server of the active profile."""
    server, home = open_server(), sellerflow.folder / "prefect"
    profiles = {
        "work": {"PREFECT_API_URL": server.url, "PREFECT_API_KEY": "key"},
        "other": {"PREFECT_API_URL": server.url, "PREFECT_API_AUTH_STRING": "me:other"},
    }
    home.mkdir()
    (home / "profiles.toml").write_text(tomlkit.dumps({"active": "work", "profiles": profiles}))
    sellerflow.env["PREFECT_HOME"] = str(home)
    sellerflow.write_settings(ACCOUNT | {"server": {"password": "word"}})
    return server


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@pytest.mark.parametrize(
    ("command", "env", "credentials_sent"),
    [("backfill", {}, "Bearer key"), ("deploy", {"PREFECT_PROFILE": "other"}, basic("me:other"))],
)
def test_the_active_profile_gives_the_server_and_the_credentials(
    sellerflow, logged_in, command, env, credentials_sent
):
    result = sellerflow(command, **env)

    assert result.returncode == 1 and f"the Prefect server at {logged_in.url} answered 401" in result.stderr
    assert logged_in.credentials_sent == {credentials_sent}


def test_prefects_file_in_the_working_folder_wins_and_gets_no_key_of_another_host(
    sellerflow, logged_in, open_server
):
    project = open_server()
    (sellerflow.folder / "prefect.toml").write_text(f'api.url = "{project.url}"')

    assert project.url in sellerflow("backfill").stderr
    assert (logged_in.credentials_sent, project.credentials_sent) == (set(), {None})


def test_a_trial_takes_nothing_from_the_profile_and_still_follows_the_variable(sellerflow, logged_in):
    released = (
        "# Written by `sellerflow sandbox`, which overwrites this file. All of its data is simulated.\n"
    )
    (sellerflow.folder / "sellerflow.toml").write_text(released + tomlkit.dumps(ACCOUNT))
    (sellerflow.folder / ".env").write_text(
        f"PREFECT_API_URL={logged_in.url}\nPREFECT_API_AUTH_STRING=me:env"
    )

    refused = sellerflow("deploy")
    assert refused.returncode == 2 and "PREFECT_API_URL is not set" in refused.stderr
    assert not logged_in.credentials_sent

    sellerflow("deploy", PREFECT_API_URL=logged_in.url)
    assert logged_in.credentials_sent == {None}


def test_the_sandboxs_settings_use_a_temporary_server_whatever_prefects_files_say(
    sellerflow, logged_in, prefect_database
):
    (sellerflow.folder / ".env").write_text(f"PREFECT_API_URL={logged_in.url}")
    (home := sellerflow.folder / "sandbox-home/seed-1/prefect").mkdir(parents=True)
    shutil.copy(prefect_database, home / "prefect.db")
    with sellerflow.start("sandbox") as sandbox:
        sandbox.stdout.readline()
        result = sellerflow.cold(
            "freshness", SELLERFLOW_CONFIG="sandbox.toml", SELLERFLOW_HOME="", **SKIP_BLOCK_TYPES
        )

    assert "never loaded" in result.stdout.lower()
    assert (result.stderr, logged_in.credentials_sent) == ("", set())


def test_up_is_sent_its_password_and_the_next_server_on_its_port_is_not(sellerflow, logged_in, open_server):
    home, port = sellerflow.folder / "home", free_port()
    with lock_server_folder(home, port):
        server = open_server(port)
        assert f"{running_server(home)}/api" == server.url
        assert not is_local_server(home, logged_in.url)

        sellerflow("deploy", PREFECT_API_URL=server.url)
        assert server.credentials_sent.pop() == basic("admin:word")
        sellerflow("deploy", PREFECT_API_URL=server.url, PREFECT_SERVER_API_AUTH_STRING="me:variable")
        assert server.credentials_sent.pop() == basic("me:variable")

    sellerflow("deploy", PREFECT_API_URL=server.url, PREFECT_PROFILE="other")
    assert server.credentials_sent == {basic("me:other")}


def test_a_damaged_profile_is_named_and_not_quoted(sellerflow, logged_in):
    (sellerflow.folder / "prefect/profiles.toml").write_text('[profiles.work\nPREFECT_API_KEY = "hunter2"')

    result = sellerflow.cold("backfill")

    assert result.returncode == 2 and "Prefect cannot read its own settings" in result.stderr
    assert "hunter2" not in result.stderr

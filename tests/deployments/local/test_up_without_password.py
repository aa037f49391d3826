"""`sellerflow up` with settings from before it had a password. The test waits a minute, so it has its own file."""

import os
import shutil
import signal
import subprocess

import httpx

from sellerflow.settings.schedules import Schedules
from tests.support.ports import free_port
from tests.support.workers import SKIP_BLOCK_TYPES, process_tree, still_running


def test_it_works_with_a_warning_and_ends_when_its_server_freezes(sellerflow, database, prefect_database):
    port, account = free_port(), {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}
    schedules = dict.fromkeys(Schedules.model_fields, "off")
    sellerflow.write_settings({"accounts": {"eu": account}, "database_url": database, "schedules": schedules})
    (folder := sellerflow.folder / "home/server").mkdir(parents=True)
    shutil.copy(prefect_database, folder / "prefect.db")

    with sellerflow.start("up", "--port", port, PREFECT_SERVER_UI_ENABLED="false", **SKIP_BLOCK_TYPES) as up:
        assert any("is up" in line for line in up.stdout), up.stderr.read()
        blocks = f"http://127.0.0.1:{port}/api/block_documents/filter"
        assert httpx.post(blocks, headers={"Host": "elsewhere.example"}, timeout=60).is_success
        processes = process_tree(up.pid)
        server = subprocess.check_output(
            ["pgrep", "-P", str(up.pid), "-f", "deployments.local.prefect_server"]
        )
        os.kill(int(server), signal.SIGSTOP)
        _, errors = up.communicate()

    assert "NO PASSWORD" in errors and "any host name" in errors
    assert up.returncode == 1 and f"127.0.0.1:{port}/api has not answered for 60 s" in errors
    assert still_running(processes) == []

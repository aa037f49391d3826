"""`sellerflow.feeds.enqueue` in a user's own flow, on a machine that has blocks and no settings file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import tomlkit
from prefect import flow

from sellerflow.errors import BadInput
from sellerflow.feeds import enqueue
from tests.support import forking
from tests.support.prefect.full_settings import CREDENTIALS, NA
from tests.support.services import query

EU = {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"], "sp_api": CREDENTIALS}
ROWS = [{"sku": "A", "quantity": 1}]


async def test_it_records_from_flows_and_tasks_of_either_kind_in_a_workers_run(blocks, database, tmp_path):
    await blocks.deploy({"database_url": database, "home": tmp_path, "accounts": {"eu": EU, "na": NA}})
    blocks.edit_block("na", marketplaces=["DX"])
    shutil.copy(Path(__file__).with_name("users_flow.py"), tmp_path)
    # Many Prefect users have a package of this name, which hides ours.
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows/__init__.py").touch()
    deployment = {"name": "users", "entrypoint": "users_flow.py:stock", "path": str(tmp_path)}
    flow_id = blocks.post("/flows/", json={"name": "stock"}).json()["id"]
    deployment = blocks.post("/deployments/", json=deployment | {"flow_id": flow_id}).json()["id"]
    run = blocks.post(f"/deployments/{deployment}/create_flow_run", json={}).json()["id"]
    environment = {"PREFECT_API_URL": str(blocks.base_url).rstrip("/"), "PREFECT__FLOW_RUN_ID": run}
    # What a process worker starts.
    with forking.start(["-m", "prefect.engine"], cwd=tmp_path, env=os.environ | environment) as process:
        _, errors = process.communicate()
    blocks.delete(f"/deployments/{deployment}")
    assert blocks.run(run)["state_name"] == "Completed", errors
    assert query(database, "SELECT count(*) FROM sellerflow.feed_items") == [(8,)]


async def test_a_settings_file_comes_first_and_the_blocks_serve_only_a_run(
    blocks, database, tmp_path, monkeypatch
):
    values = {"database_url": database, "home": str(tmp_path)}
    await blocks.deploy(values | {"accounts": {"eu": EU, "na": NA}})
    blocks.edit_block("eu", marketplaces=["DX"])
    monkeypatch.chdir(tmp_path)

    @flow
    async def own(account):
        try:
            return enqueue("inventory", ROWS, account=account).changed
        except BadInput as error:
            # Prefect would store a raised error as an artifact, on a server that other tests look at.
            return str(error)

    async with blocks.client():
        with pytest.raises(BadInput, match=r"there is no sellerflow\.toml"):
            enqueue("inventory", ROWS, account="eu")
        assert "the block sellerflow-account/eu cannot be used" in await own("eu")
        assert "Workers read this from the block sellerflow-account/na" in await own("na")
        Path("sellerflow.toml").write_text(tomlkit.dumps(values | {"accounts": {"filed": EU}}))
        assert await own("filed") == 1


def test_a_users_module_that_hides_our_blocks_is_named(tmp_path):
    (tmp_path / "blocks.py").touch()
    program = "from sellerflow.feeds import enqueue; enqueue('inventory', [], account='eu')"
    ended = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert "If a module of yours is called blocks, rename it" in ended.stderr

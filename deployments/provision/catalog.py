"""The deployments of prefect.yaml. Prefect's own command applies them, so both ways give the same result."""

import asyncio
import subprocess
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import yaml
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import VariableCreate, VariableUpdate
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.flows import Flow, load_flow_from_entrypoint
from prefect.utilities.callables import parameter_schema

from deployments.provision.changes import Changes
from deployments.provision.ledger import Ledger, fingerprint
from sellerflow.errors import Permanent
from sellerflow.settings import Settings


async def provision_deployments(
    client: PrefectClient, settings: Settings, ledger: Ledger, changes: Changes, *, overwrite: bool
) -> dict[str, DeploymentResponse]:
    """Returns every deployment by its name."""
    variables = {"sellerflow_pool": settings.pool.name, "sellerflow_timezone": settings.timezone}
    for name, value in variables.items():
        await _set_variable(client, name, value)

    catalog = files("deployments").joinpath("prefect.yaml").read_text(encoding="utf-8")
    written = ledger.setdefault("deployments", {})
    prints, due = {}, {}
    for entry in yaml.safe_load(catalog)["deployments"]:
        flow: Flow[..., object] = load_flow_from_entrypoint(entry["entrypoint"])
        name = f"{flow.name}/{entry['name']}"
        prints[name] = fingerprint([entry, variables, parameter_schema(flow).model_dump()])
        if not await _exists(client, name):
            due[name] = "Created"
        elif overwrite or written.get(name) != prints[name]:
            due[name] = "Updated"
    if due:
        await asyncio.to_thread(_prefect_deploy, catalog, [name.partition("/")[2] for name in due])
    for name, verb in due.items():
        written[name] = prints[name]
        changes.note(verb, "deployment", name.partition("/")[2])
    deployments = [await client.read_deployment_by_name(name) for name in prints]
    return {deployment.name: deployment for deployment in deployments}


async def _set_variable(client: PrefectClient, name: str, value: str) -> None:
    if not (variable := await client.read_variable_by_name(name)):
        await client.create_variable(VariableCreate(name=name, value=value))
    elif variable.value != value:
        await client.update_variable(VariableUpdate(name=name, value=value))


async def _exists(client: PrefectClient, name: str) -> bool:
    try:
        await client.read_deployment_by_name(name)
    except ObjectNotFound:
        return False
    return True


def _prefect_deploy(catalog: str, names: list[str]) -> None:
    # An empty folder, so that a `flows` folder of the user's cannot stand in for the installed package.
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "prefect.yaml").write_text(catalog, encoding="utf-8")
        result = subprocess.run(
            [sys.executable, "-m", "prefect", "--no-prompt", "deploy", *(f"--name={name}" for name in names)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
    if result.returncode:
        raise Permanent(f"`prefect deploy` failed: {' '.join(result.stdout.split())[-400:]}")

"""The deployments of prefect.yaml, saved as `prefect deploy` would save them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import yaml
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import DeploymentUpdate
from prefect.client.schemas.objects import ConcurrencyOptions
from prefect.client.schemas.responses import DeploymentResponse
from prefect.exceptions import ObjectNotFound
from prefect.flows import Flow, load_flow_from_entrypoint
from prefect.utilities.callables import parameter_schema

from blocks.client import set_variable
from deployments.provision.changes import Changes
from deployments.provision.last_deploy import LastDeploy, fingerprint
from deployments.provision.scheduled_jobs import scheduled_jobs
from sellerflow.settings import Settings

Entry = dict[str, Any]
Deployments = Mapping[str, DeploymentResponse]


@dataclass(frozen=True)
class Deploy:
    """What the deployments, their schedules and their automations are provisioned with."""

    client: PrefectClient
    settings: Settings
    last_deploy: LastDeploy
    changes: Changes
    overwrite: bool


@cache
def _definitions() -> list[tuple[Entry, Flow[..., object]]]:
    text = files("deployments").joinpath("prefect.yaml").read_text(encoding="utf-8")
    return [
        (each, load_flow_from_entrypoint(each["entrypoint"])) for each in yaml.safe_load(text)["deployments"]
    ]


async def read_deployments(client: PrefectClient) -> Deployments:
    """Those of our deployments that the server has, by name."""
    found = {}
    for entry, flow in _definitions():
        with suppress(ObjectNotFound):
            found[entry["name"]] = await client.read_deployment_by_name(f"{flow.name}/{entry['name']}")
    return found


async def provision_deployments(deploy: Deploy, before: Deployments) -> Deployments:
    """Returns every deployment by its name. `before` is what `read_deployments` gave."""
    client, settings, changes = deploy.client, deploy.settings, deploy.changes
    # Only an older release's prefect.yaml reads the time zone, but a user may still deploy a copy of that file.
    for name, value in ("sellerflow_pool", settings.pool.name), ("sellerflow_timezone", settings.timezone):
        await set_variable(client, name, value)

    free = settings.pool.free_plan
    scheduled = {job.deployment for job in scheduled_jobs(settings)}
    written = deploy.last_deploy.setdefault("deployments", {})
    deployments = {}
    # Removals come first, to make room under the free plan's limit.
    for entry, flow in sorted(_definitions(), key=lambda each: free and each[0]["name"] in scheduled):
        name, stored = entry["name"], before.get(entry["name"])
        key, fields = f"{flow.name}/{name}", _fields(entry, flow, None if free else settings.pool.name)
        if free and name not in scheduled:
            if stored:
                await client.delete_deployment(stored.id)
                changes.add("Removed", "deployment", name)
            written.pop(key, None)
            continue
        if not stored:
            saved = await client.create_deployment(await client.create_flow(flow), name, **fields)
            changes.add("Created", "deployment", name)
            stored = await client.read_deployment(saved)
        elif deploy.overwrite or written.get(key) != fingerprint(fields):
            edits = {} if deploy.overwrite else _ui_edits(stored, fields)
            await client.update_deployment(stored.id, DeploymentUpdate(**fields | edits))
            changes.add("Updated", "deployment", name)
        written[key], deployments[name] = fingerprint(fields), stored
    return deployments


def _fields(entry: Entry, flow: Flow[..., object], pool: str | None) -> dict[str, Any]:
    limit = entry.get("concurrency_limit", {})
    return {
        "entrypoint": entry["entrypoint"],
        "description": entry["description"],
        "tags": entry["tags"],
        "parameters": entry.get("parameters", {}),
        "parameter_openapi_schema": parameter_schema(flow).model_dump(exclude_unset=True),
        "enforce_parameter_schema": entry.get("enforce_parameter_schema", True),
        "concurrency_limit": limit.get("limit"),
        "concurrency_options": ConcurrencyOptions(collision_strategy=limit["collision_strategy"])
        if limit
        else None,
        "work_pool_name": pool,
        "work_queue_name": None,
        "pull_steps": [],
    }


def _ui_edits(stored: DeploymentResponse, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that a user can edit in the UI, with their edits kept."""
    known = fields["parameter_openapi_schema"].get("properties", {})
    parameters = {name: value for name, value in stored.parameters.items() if name in known}
    same_pool = stored.work_pool_name == fields["work_pool_name"]
    return {
        "parameters": fields["parameters"] | parameters,
        "tags": sorted({*fields["tags"], *stored.tags}),
        "work_queue_name": stored.work_queue_name if same_pool else None,
    }

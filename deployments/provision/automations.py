"""Save the automations, and touch none that is already right: an update restarts its clock."""

import asyncio
from collections.abc import Mapping, Sequence
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.responses import DeploymentResponse
from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.events.schemas.automations import AutomationCore

from deployments.provision.changes import Changes
from deployments.provision.last_deploy import Ledger, fingerprint
from deployments.provision.silences import Silence
from deployments.provision.watches import PREFIX, SCHEDULED, WATCH_BEGAN, automations, silence_automations
from sellerflow.settings import Settings

_LOADING_SECONDS = 2


async def provision_automations(
    client: PrefectClient,
    settings: Settings,
    deployments: Mapping[str, DeploymentResponse],
    silences: Sequence[Silence],
    channels: Mapping[str, UUID],
    ledger: Ledger,
    changes: Changes,
    *,
    overwrite: bool,
) -> None:
    written = ledger.setdefault("automations", {})
    wanted = {spec["name"]: spec for spec in automations(settings, deployments, silences, channels)}
    # First, to make room under a plan's limit.
    for name in [name for name in written if name not in wanted]:
        for stored in await client.read_automations_by_name(name):
            await client.delete_automation(stored.id)
            changes.note("Removed", "automation", name.removeprefix(PREFIX))
        del written[name]
    saved = []
    for name, spec in wanted.items():
        found = next(iter(await client.read_automations_by_name(name)), None)
        if not found or overwrite or written.get(name) != fingerprint(spec):
            # Recorded as ours, to be removed if need be, but as unfinished until its clock has started.
            written[name] = ""
            automation = AutomationCore(**spec, enabled=found.enabled if found else True)
            await (
                client.update_automation(found.id, automation)
                if found
                else client.create_automation(automation)
            )
            changes.note("Updated" if found else "Created", "automation", name.removeprefix(PREFIX))
            saved.append(name)
    watching = silence_automations(settings, silences)
    names = [each.deployment for name in saved for each in watching.get(name, ())]
    await _start_clocks({name: deployments[name].id for name in names})
    written |= {name: fingerprint(wanted[name]) for name in saved}


async def _start_clocks(deployments: Mapping[str, UUID]) -> None:
    if not deployments:
        return
    # The server loads a saved automation a moment later, and an event before that is lost on it.
    await asyncio.sleep(_LOADING_SECONDS)
    async with get_events_client(checkpoint_every=1) as events:
        for name, deployment in deployments.items():
            related = [
                {
                    "prefect.resource.id": f"prefect.deployment.{deployment}",
                    "prefect.resource.role": "deployment",
                },
                {**SCHEDULED, "prefect.resource.role": "tag"},
            ]
            resource = {"prefect.resource.id": f"sellerflow.watch.{name}"}
            await events.emit(
                Event.model_validate({"event": WATCH_BEGAN, "resource": resource, "related": related})
            )

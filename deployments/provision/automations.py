"""Save the automations, and touch none that is already right: an update restarts its clock."""

import asyncio
from collections.abc import Mapping
from uuid import UUID

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.responses import DeploymentResponse
from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.events.schemas.automations import AutomationCore

from deployments.provision.changes import Changes
from deployments.provision.ledger import Ledger, fingerprint
from deployments.provision.watches import PREFIX, WATCH_BEGAN, automations, silence_name
from sellerflow.settings import Settings

_LOADING_SECONDS = 2


async def provision_automations(
    client: PrefectClient,
    settings: Settings,
    deployments: Mapping[str, DeploymentResponse],
    channels: Mapping[str, UUID],
    ledger: Ledger,
    changes: Changes,
    *,
    overwrite: bool,
) -> None:
    written = ledger.setdefault("automations", {})
    wanted = {spec["name"]: spec for spec in automations(settings, deployments, channels)}
    saved = []
    for name in dict.fromkeys([*wanted, *written]):
        stored = next(iter(await client.read_automations_by_name(name)), None)
        if name not in wanted:
            if stored:
                await client.delete_automation(stored.id)
                changes.note("Removed", "automation", name.removeprefix(PREFIX))
            del written[name]
        elif not stored or overwrite or written.get(name) != fingerprint(wanted[name]):
            automation = AutomationCore(**wanted[name], enabled=stored.enabled if stored else True)
            await (
                client.update_automation(stored.id, automation)
                if stored
                else client.create_automation(automation)
            )
            changes.note("Updated" if stored else "Created", "automation", name.removeprefix(PREFIX))
            saved.append(name)
    await _start_clocks({name: each.id for name, each in deployments.items() if silence_name(name) in saved})
    written |= {name: fingerprint(wanted[name]) for name in saved}


async def _start_clocks(deployments: Mapping[str, UUID]) -> None:
    if not deployments:
        return
    # The server loads a saved automation a moment later, and an event before that is lost on it.
    await asyncio.sleep(_LOADING_SECONDS)
    async with get_events_client(checkpoint_every=1) as events:
        for name, deployment in deployments.items():
            related = {
                "prefect.resource.id": f"prefect.deployment.{deployment}",
                "prefect.resource.role": "deployment",
            }
            resource = {"prefect.resource.id": f"sellerflow.watch.{name}"}
            await events.emit(
                Event.model_validate({"event": WATCH_BEGAN, "resource": resource, "related": [related]})
            )

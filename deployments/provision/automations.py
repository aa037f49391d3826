"""The Prefect automations, which alert on what a flow cannot report itself, such as a crash or never running.

Only those that differ are saved, because an update restarts an automation's timer.
"""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect.events import Event
from prefect.events.clients import get_events_client
from prefect.events.schemas.automations import AutomationCore

from deployments.provision.deployments import Deploy, Deployments
from deployments.provision.last_deploy import fingerprint
from deployments.provision.silence_limits import SilenceLimit
from flows.support.pulls import STILL_QUEUED
from flows.support.states import FAILURE_AUTOMATION, QUIET_FOR, STILL_FAILING
from sellerflow.core.durations import format_duration
from sellerflow.settings import Settings

Automation = dict[str, Any]
Channels = Mapping[str, UUID]
"""The id of each alert channel's block, by its name."""

_PREFIX = "sellerflow: "
_TIMER_STARTED = "sellerflow.deployment.watched"
"""The event that starts a silence automation's timer, for a deployment that has not run yet."""
_SCHEDULED = {"prefect.resource.id": "prefect.tag.auto-scheduled"}
"""Prefect's tag on a run that a schedule started."""

_DAY = timedelta(days=1)
_FAILURES = ["prefect.flow-run.Failed", "prefect.flow-run.TimedOut"]
_CRASHES = ["prefect.flow-run.Crashed"]
_QUIET_ENDS = [f"prefect.flow-run.{state}" for state in ("Completed", STILL_QUEUED, STILL_FAILING)]
_ENDS = [*_FAILURES, *_CRASHES, *_QUIET_ENDS, _TIMER_STARTED]
_BAD_PARAMETERS = "Validation of flow parameters failed*"
_CONTAINS_ID = f"*{'[0-9a-f]' * 8}*"
"""A UUID, a container's id or an object's address, which differ from run to run."""
_REFUSED = "prefect.automation.action.failed"
_TAGGED = {"prefect.resource.id": "prefect.tag.sellerflow"}
_EACH_DEPLOYMENT = ["related:deployment:prefect.resource.id"]
_CHECK_WORKER = "Check that a worker is running, and that the schedule is not paused."

# A state's message quotes Amazon and the user, so it must not ping anybody or carry markup.
_MESSAGE = (
    "```\n{{ event.resource['prefect.state-message'] | truncate(1200) | replace('@', '@\u200b')"
    " | replace('<', '\u02c2') | replace('>', '\u02c3') | replace('`', '\u02cb') }}\n```"
)
_AUTOMATION_LOAD_SECONDS = 2


async def provision_automations(
    deploy: Deploy, deployments: Deployments, silences: Sequence[SilenceLimit], channels: Channels
) -> None:
    client, settings, changes = deploy.client, deploy.settings, deploy.changes
    written = deploy.last_deploy.setdefault("automations", {})
    wanted = {spec["name"]: spec for spec in _automation_specs(settings, deployments, silences, channels)}
    # Remove first, to make room under a Prefect Cloud plan's limit.
    for name in [name for name in written if name not in wanted]:
        for stored in await client.read_automations_by_name(name):
            await client.delete_automation(stored.id)
            changes.add("Removed", "automation", name.removeprefix(_PREFIX))
        del written[name]
    saved = []
    for name, spec in wanted.items():
        found = next(iter(await client.read_automations_by_name(name)), None)
        if not found or deploy.overwrite or written.get(name) != fingerprint(spec):
            # Until its timer starts, record it with no fingerprint: the next deploy then saves it again, or removes it.
            written[name] = ""
            automation = AutomationCore(**spec, enabled=found.enabled if found else True)
            if found:
                await client.update_automation(found.id, automation)
            else:
                await client.create_automation(automation)
            changes.add("Updated" if found else "Created", "automation", name.removeprefix(_PREFIX))
            saved.append(name)
    limits_by_automation = _silence_automations(settings, silences)
    names = [each.deployment for name in saved for each in limits_by_automation.get(name, ())]
    await _start_silence_timers({name: deployments[name].id for name in names})
    written |= {name: fingerprint(wanted[name]) for name in saved}


async def _start_silence_timers(deployments: Mapping[str, UUID]) -> None:
    if not deployments:
        return
    # The server loads a saved automation a moment later, and the automation misses any event before that.
    await asyncio.sleep(_AUTOMATION_LOAD_SECONDS)
    async with get_events_client(checkpoint_every=1) as events:
        for name, deployment in deployments.items():
            related = [
                {
                    "prefect.resource.id": f"prefect.deployment.{deployment}",
                    "prefect.resource.role": "deployment",
                },
                {**_SCHEDULED, "prefect.resource.role": "tag"},
            ]
            resource = {"prefect.resource.id": f"sellerflow.watch.{name}"}
            await events.emit(
                Event.model_validate({"event": _TIMER_STARTED, "resource": resource, "related": related})
            )


def _silence_name(deployment: str) -> str:
    return f"{_PREFIX}{deployment} is silent"


def _automation_specs(
    settings: Settings, deployments: Deployments, silences: Sequence[SilenceLimit], channels: Channels
) -> Iterator[Automation]:
    """The automations that the settings call for, the most important first, in case the server refuses some."""
    yield _failure_automation(channels)
    yield _lost_run_automation(
        {each.flow_id for each in deployments.values()}, settings.automations.lost_after
    )
    for name, limits in _silence_automations(settings, silences).items():
        yield _silence_automation(name, limits, deployments, channels)
    yield _refusal_automation(channels)
    pause = settings.automations.resend_after
    failed = "Look at the failed runs in the Prefect UI."
    stopped = f"A deployment had no run in time. {_CHECK_WORKER}"
    for name, block in channels.items():
        if settings.pool.free_plan:
            senders, body = [FAILURE_AUTOMATION, _silence_name("*")], f"{failed} {_CHECK_WORKER}"
            yield _resend_automation(
                f"alerts to {name}", senders, block, pause, "a run failed, or runs stopped", body
            )
            return
        yield _resend_automation(
            f"failures to {name}", [FAILURE_AUTOMATION], block, pause, "a run failed", failed
        )
        yield _resend_automation(
            f"silences to {name}", [_silence_name("*")], block, pause, "runs stopped", stopped
        )


def _silence_automations(
    settings: Settings, silences: Sequence[SilenceLimit]
) -> dict[str, Sequence[SilenceLimit]]:
    """The limits that each automation checks, by its name. On the free plan, one automation checks them all."""
    if settings.pool.free_plan and silences:
        return {_silence_name("a deployment"): silences}
    return {_silence_name(each.deployment): [each] for each in silences}


def _trigger(posture: str, within: timedelta, **fields: object) -> dict[str, object]:
    return {"type": "event", "posture": posture, "threshold": 1, "within": within.total_seconds(), **fields}


def _notify(blocks: Channels, subject: str, body: str) -> list[dict[str, object]]:
    message = {"type": "send-notification", "subject": f"{_PREFIX}{subject}", "body": body}
    return [{**message, "block_document_id": block} for block in blocks.values()] or [{"type": "do-nothing"}]


def _lost_run_automation(flows: set[UUID], after: timedelta) -> Automation:
    message = f"No heartbeat for {format_duration(after)}: the run's process or its machine has gone."
    return {
        "name": f"{_PREFIX}a run lost its heartbeat",
        "description": "Marks a killed run Crashed, which alerts and frees its deployment for the next run.",
        "trigger": _trigger(
            "Proactive",
            after,
            match={"prefect.resource.id": "prefect.flow-run.*"},
            # Match by flow, to include subflows, which have no deployment and no tag.
            match_related={"prefect.resource.id": sorted(f"prefect.flow.{flow}" for flow in flows)},
            after=["prefect.flow-run.heartbeat"],
            expect=["prefect.flow-run.*"],
            for_each=["prefect.resource.id"],
        ),
        "actions": [{"type": "change-flow-run-state", "state": "CRASHED", "message": message}],
    }


def _any_of(*triggers: dict[str, object]) -> dict[str, object]:
    return {"type": "compound", "require": "any", "within": None, "triggers": list(triggers)}


def _silence_automation(
    name: str, silences: Sequence[SilenceLimit], deployments: Deployments, channels: Channels
) -> Automation:
    triggers = []
    for each in silences:
        # A failed run also resets the timer, because the failure automation alerts for it.
        deployment = {"prefect.resource.id": f"prefect.deployment.{deployments[each.deployment].id}"}
        related = [deployment] if each.any_run else [deployment, _SCHEDULED]
        ends = {"match_related": related, "after": _ENDS, "expect": _ENDS}
        # With for_each, a trigger fires once and then waits for the next run. The second repeats, as a reminder.
        triggers.append(_trigger("Proactive", each.limit, **ends, for_each=_EACH_DEPLOYMENT))
        triggers.append(_trigger("Proactive", each.limit + _DAY, **ends))
    which, limit = silences[0].deployment, f"for {format_duration(silences[0].limit)} or more"
    if len(silences) > 1:
        which, limit = "{{ deployment.name if deployment else 'a deployment' }}", "in time"
    # The description names the schedules, so that changing one updates the automation and restarts its timer.
    schedules = "; ".join(schedule for each in silences for schedule in each.schedules)
    return {
        "name": name,
        "description": f"Alerts when runs stop or never began, and reminds at most daily. Expects {schedules}.",
        "trigger": _any_of(*triggers),
        "actions": _notify(
            channels, f"{which} is silent", f"No scheduled run of {which} has ended {limit}. {_CHECK_WORKER}"
        ),
    }


def _failure_automation(channels: Channels) -> Automation:
    def once_a_day(
        states: list[str], message: str, *related: dict[str, str], by_text: bool
    ) -> dict[str, object]:
        return _trigger(
            "Reactive",
            QUIET_FOR,
            match={"prefect.resource.id": "prefect.flow-run.*", "prefect.state-message": message},
            match_related=[_TAGGED, {"prefect.resource.role": "deployment"}, *related],
            expect=states,
            for_each=[*_EACH_DEPLOYMENT, "prefect.state-message"] if by_text else _EACH_DEPLOYMENT,
        )

    body = f"{_MESSAGE}\nThe same cause stays quiet for a day.\n{{{{ flow_run | ui_url or '' }}}}"
    return {
        "name": FAILURE_AUTOMATION,
        "description": "Alerts once a day for each cause and deployment. A subflow is reported by its parent.",
        "trigger": _any_of(
            # A repeated failure ends StillFailing, and a user's bad input BadInput, so neither matches.
            once_a_day(_FAILURES, f"!{_BAD_PARAMETERS}", by_text=True),
            once_a_day(_FAILURES, _BAD_PARAMETERS, _SCHEDULED, by_text=True),
            # A run can crash before any of our code runs, so only Prefect's message tells crashes apart.
            once_a_day(_CRASHES, f"!{_CONTAINS_ID}", by_text=True),
            once_a_day(_CRASHES, _CONTAINS_ID, by_text=False),
        ),
        "actions": _notify(
            channels, "{{ deployment.name }} ended {{ event.resource['prefect.state-name'] }}", body
        ),
    }


def _refusal_automation(channels: Channels) -> Automation:
    body = (
        "The block {{ (event.related | selectattr('role', 'eq', 'block') | first).name }} could not deliver "
        '"{{ event.resource.name }}". Check its URL under Blocks in the Prefect UI.'
    )
    return {
        "name": f"{_PREFIX}an alert was refused",
        "description": "Tells the other channels, at most once a day. It does not watch its own messages.",
        "trigger": _trigger(
            "Reactive",
            _DAY,
            match={"prefect.resource.name": [FAILURE_AUTOMATION, _silence_name("*")]},
            expect=[_REFUSED],
        ),
        "actions": _notify(channels, "an alert was refused", body),
    }


def _resend_automation(
    what: str, senders: list[str], block: UUID, pause: timedelta, subject: str, body: str
) -> Automation:
    name = f"{_PREFIX}resend {what}"
    return {
        "name": name,
        "description": f"Tries a channel that refused an alert every {format_duration(pause)}, until it accepts.",
        "trigger": _trigger(
            "Proactive",
            pause,
            match={"prefect.resource.name": [*senders, name]},
            match_related={"prefect.resource.id": f"prefect.block-document.{block}"},
            after=[_REFUSED],
            expect=["prefect.automation.action.executed"],
            for_each=["related:block:prefect.resource.id"],
        ),
        "actions": _notify(
            {name: block}, subject, f"{body} This alert is late: the channel refused it at first."
        ),
    }

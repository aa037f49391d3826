"""The automations that the settings call for. They cover what a flow cannot say of itself."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect.client.schemas.responses import DeploymentResponse

from deployments.provision.silences import Silence
from flows.pulls import STILL_QUEUED
from flows.states import FAILURE_AUTOMATION, QUIET_FOR, STILL_FAILING
from sellerflow.core.durations import spell_duration
from sellerflow.settings import Settings

Automation = dict[str, Any]

PREFIX = "sellerflow: "
WATCH_BEGAN = "sellerflow.deployment.watched"
"""Starts the clock of a deployment that has not run yet."""
SCHEDULED = {"prefect.resource.id": "prefect.tag.auto-scheduled"}
"""Prefect's tag on a run that a schedule started."""

_DAY = timedelta(days=1)
_FAILURES = ["prefect.flow-run.Failed", "prefect.flow-run.TimedOut"]
_CRASHES = ["prefect.flow-run.Crashed"]
_QUIET_ENDS = [f"prefect.flow-run.{state}" for state in ("Completed", STILL_QUEUED, STILL_FAILING)]
_ENDS = [*_FAILURES, *_CRASHES, *_QUIET_ENDS, WATCH_BEGAN]
_BAD_PARAMETERS = "Validation of flow parameters failed*"
_HOLDS_ID = f"*{'[0-9a-f]' * 8}*"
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


def silence_name(deployment: str) -> str:
    return f"{PREFIX}{deployment} is silent"


def automations(
    settings: Settings,
    deployments: Mapping[str, DeploymentResponse],
    silences: Sequence[Silence],
    channels: Mapping[str, UUID],
) -> Iterator[Automation]:
    """The most needed first, in case the server refuses some."""
    yield _failure(channels)
    yield _lost_run({each.flow_id for each in deployments.values()}, settings.automations.lost_after)
    for name, watched in silence_automations(settings, silences).items():
        yield _silence(name, watched, deployments, channels)
    yield _refusal(channels)
    pause = settings.automations.resend_after
    failed = "Look at the failed runs in the Prefect UI."
    stopped = f"A deployment had no run in time. {_CHECK_WORKER}"
    for name, block in channels.items():
        if settings.pool.free_plan:
            senders, body = [FAILURE_AUTOMATION, silence_name("*")], f"{failed} {_CHECK_WORKER}"
            yield _resend(f"alerts to {name}", senders, block, pause, "a run failed, or runs stopped", body)
            return
        yield _resend(f"failures to {name}", [FAILURE_AUTOMATION], block, pause, "a run failed", failed)
        yield _resend(f"silences to {name}", [silence_name("*")], block, pause, "runs stopped", stopped)


def silence_automations(settings: Settings, silences: Sequence[Silence]) -> dict[str, Sequence[Silence]]:
    """What each automation watches, by its name."""
    if settings.pool.free_plan and silences:
        return {silence_name("a deployment"): silences}
    return {silence_name(each.deployment): [each] for each in silences}


def _trigger(posture: str, within: timedelta, **fields: object) -> dict[str, object]:
    return {"type": "event", "posture": posture, "threshold": 1, "within": within.total_seconds(), **fields}


def _notify(blocks: Mapping[str, UUID], subject: str, body: str) -> list[dict[str, object]]:
    message = {"type": "send-notification", "subject": f"{PREFIX}{subject}", "body": body}
    return [{**message, "block_document_id": block} for block in blocks.values()] or [{"type": "do-nothing"}]


def _lost_run(flows: set[UUID], after: timedelta) -> Automation:
    message = f"No heartbeat for {spell_duration(after)}: the run's process or its machine has gone."
    return {
        "name": f"{PREFIX}a run lost its heartbeat",
        "description": "Marks a killed run Crashed, which alerts and frees its deployment for the next run.",
        "trigger": _trigger(
            "Proactive",
            after,
            match={"prefect.resource.id": "prefect.flow-run.*"},
            # By flow, which takes in the subflows: they have no deployment and no tag.
            match_related={"prefect.resource.id": sorted(f"prefect.flow.{flow}" for flow in flows)},
            after=["prefect.flow-run.heartbeat"],
            expect=["prefect.flow-run.*"],
            for_each=["prefect.resource.id"],
        ),
        "actions": [{"type": "change-flow-run-state", "state": "CRASHED", "message": message}],
    }


def _any_of(*triggers: dict[str, object]) -> dict[str, object]:
    return {"type": "compound", "require": "any", "within": None, "triggers": list(triggers)}


def _silence(
    name: str,
    silences: Sequence[Silence],
    deployments: Mapping[str, DeploymentResponse],
    channels: Mapping[str, UUID],
) -> Automation:
    triggers = []
    for each in silences:
        # A failed run counts as a sign of life, because it has an alert of its own.
        deployment = {"prefect.resource.id": f"prefect.deployment.{deployments[each.deployment].id}"}
        related = [deployment] if each.any_run else [deployment, SCHEDULED]
        ends = {"match_related": related, "after": _ENDS, "expect": _ENDS}
        # With for_each a trigger fires once and waits for the next run. Without, it repeats.
        triggers.append(_trigger("Proactive", each.limit, **ends, for_each=_EACH_DEPLOYMENT))
        triggers.append(_trigger("Proactive", each.limit + _DAY, **ends))
    which, limit = silences[0].deployment, f"for {spell_duration(silences[0].limit)} or more"
    if len(silences) > 1:
        which, limit = "{{ deployment.name if deployment else 'a deployment' }}", "in time"
    # Naming the schedules makes a new one update the automation, which starts its clock again.
    schedules = "; ".join(schedule for each in silences for schedule in each.schedules)
    return {
        "name": name,
        "description": f"Alerts when runs stop or never began, and reminds at most daily. Expects {schedules}.",
        "trigger": _any_of(*triggers),
        "actions": _notify(
            channels, f"{which} is silent", f"No scheduled run of {which} has ended {limit}. {_CHECK_WORKER}"
        ),
    }


def _failure(channels: Mapping[str, UUID]) -> Automation:
    def daily(states: list[str], message: str, *related: dict[str, str], by_text: bool) -> dict[str, object]:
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
            # A flow names its own state for a repeat or a person's mistake, and neither is expected here.
            daily(_FAILURES, f"!{_BAD_PARAMETERS}", by_text=True),
            daily(_FAILURES, _BAD_PARAMETERS, SCHEDULED, by_text=True),
            # None of our code may have run before a crash, so Prefect's words are all that tell its cause.
            daily(_CRASHES, f"!{_HOLDS_ID}", by_text=True),
            daily(_CRASHES, _HOLDS_ID, by_text=False),
        ),
        "actions": _notify(
            channels, "{{ deployment.name }} ended {{ event.resource['prefect.state-name'] }}", body
        ),
    }


def _refusal(channels: Mapping[str, UUID]) -> Automation:
    body = (
        "The block {{ (event.related | selectattr('role', 'eq', 'block') | first).name }} could not deliver "
        '"{{ event.resource.name }}". Check its URL under Blocks in the Prefect UI.'
    )
    return {
        "name": f"{PREFIX}an alert was refused",
        "description": "Tells the other channels, at most once a day. It does not watch its own messages.",
        "trigger": _trigger(
            "Reactive",
            _DAY,
            match={"prefect.resource.name": [FAILURE_AUTOMATION, silence_name("*")]},
            expect=[_REFUSED],
        ),
        "actions": _notify(channels, "an alert was refused", body),
    }


def _resend(
    what: str, senders: list[str], block: UUID, pause: timedelta, subject: str, body: str
) -> Automation:
    name = f"{PREFIX}resend {what}"
    return {
        "name": name,
        "description": f"Tries a channel that refused an alert every {spell_duration(pause)}, until it accepts.",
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

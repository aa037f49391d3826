"""The automations that the settings call for. They cover what a flow cannot say of itself."""

from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect.client.schemas.responses import DeploymentResponse

from flows.pulls import STILL_QUEUED
from sellerflow.durations import spell_duration
from sellerflow.settings import Settings

Automation = dict[str, Any]

PREFIX = "sellerflow: "
WATCH_BEGAN = "sellerflow.deployment.watched"
"""Starts the clock of a deployment that has not run yet."""

_DAY = timedelta(days=1)
_FAILURES = [f"prefect.flow-run.{state}" for state in ("Failed", "Crashed", "TimedOut")]
_ENDS = [*_FAILURES, "prefect.flow-run.Completed", f"prefect.flow-run.{STILL_QUEUED}", WATCH_BEGAN]
_REFUSED = "prefect.automation.action.failed"
_TAGGED = {"prefect.resource.id": "prefect.tag.sellerflow"}
_EACH_DEPLOYMENT = ["related:deployment:prefect.resource.id"]
_FAILED = f"{PREFIX}a run failed"
_CHECK_WORKER = "Check that a worker is running, and that the schedule is not paused."

# A state's message quotes Amazon and the user, so it must not ping anybody or carry markup.
_MESSAGE = (
    "```\n{{ event.resource['prefect.state-message'] | truncate(1200) | replace('@', '@\u200b')"
    " | replace('<', '\u02c2') | replace('>', '\u02c3') | replace('`', '\u02cb') }}\n```"
)


def silence_name(deployment: str) -> str:
    return f"{PREFIX}{deployment} is silent"


def silences(settings: Settings) -> dict[str, timedelta]:
    """How long each deployment may go without a run that ends. One with nothing to do is left out."""
    limits, accounts = settings.automations.silent_after, settings.accounts.values()
    watched = {"freshness": limits.freshness}
    if any(account.ads or account.sp_api for account in accounts):
        watched |= {"nightly": limits.nightly, "backfill": limits.backfill}
    if sellers := [account for account in accounts if account.sp_api]:
        watched |= {"feeds-send": limits.sender, "feeds-audit": limits.audit}
    for kind in ("inventory", "price", "listing"):
        if any(account.sources.of(kind) for account in sellers):
            watched[f"feeds-{kind}"] = limits.sources
    return watched


def automations(
    settings: Settings, deployments: Mapping[str, DeploymentResponse], channels: Mapping[str, UUID]
) -> Iterator[Automation]:
    yield _lost_run({each.flow_id for each in deployments.values()}, settings.automations.lost_after)
    for name, limit in silences(settings).items():
        yield _silence(name, deployments[name].id, limit, channels)
    yield _failure(channels)
    yield _refusal(channels)
    pause = settings.automations.resend_after
    for name, block in channels.items():
        failed = "Look at the failed runs in the Prefect UI."
        yield _resend(f"failures to {name}", _FAILED, block, pause, "a run failed", failed)
        stopped = f"A deployment had no run in time. {_CHECK_WORKER}"
        yield _resend(f"silences to {name}", silence_name("*"), block, pause, "runs stopped", stopped)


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


def _silence(name: str, deployment: UUID, limit: timedelta, channels: Mapping[str, UUID]) -> Automation:
    # A failed run counts as a sign of life, because it has an alert of its own.
    ends = {
        "match_related": {"prefect.resource.id": f"prefect.deployment.{deployment}"},
        "after": _ENDS,
        "expect": _ENDS,
    }
    # With for_each a trigger fires once and waits for the next run. Without, it repeats.
    first = _trigger("Proactive", limit, **ends, for_each=_EACH_DEPLOYMENT)
    reminder = _trigger("Proactive", limit + _DAY, **ends)
    body = f"No run of {name} has ended for {spell_duration(limit)} or more. {_CHECK_WORKER}"
    return {
        "name": silence_name(name),
        "description": "Alerts when runs stop or never began, and reminds no more than once a day.",
        "trigger": {"type": "compound", "require": "any", "within": None, "triggers": [first, reminder]},
        "actions": _notify(channels, f"{name} is silent", body),
    }


def _failure(channels: Mapping[str, UUID]) -> Automation:
    body = f"{_MESSAGE}\nFurther failures of this deployment stay quiet for a day.\n{{{{ flow_run | ui_url or '' }}}}"
    return {
        "name": _FAILED,
        "description": "Alerts at most once a day for each deployment. A subflow is reported by its parent.",
        "trigger": _trigger(
            "Reactive",
            _DAY,
            match={"prefect.resource.id": "prefect.flow-run.*"},
            match_related=[_TAGGED, {"prefect.resource.role": "deployment"}],
            expect=_FAILURES,
            for_each=_EACH_DEPLOYMENT,
        ),
        "actions": _notify(
            channels, "{{ deployment.name }} ended {{ event.resource['prefect.state-name'] }}", body
        ),
    }


def _refusal(channels: Mapping[str, UUID]) -> Automation:
    body = (
        "The block {{ (event.related | selectattr('role', 'eq', 'block') | first).name }} could not deliver "
        '"{{ event.resource.name }}". Run `sellerflow alerts test`.'
    )
    return {
        "name": f"{PREFIX}an alert was refused",
        "description": "Tells the other channels, at most once a day. It does not watch its own messages.",
        "trigger": _trigger(
            "Reactive", _DAY, match={"prefect.resource.name": [_FAILED, silence_name("*")]}, expect=[_REFUSED]
        ),
        "actions": _notify(channels, "an alert was refused", body),
    }


def _resend(what: str, sender: str, block: UUID, pause: timedelta, subject: str, body: str) -> Automation:
    name = f"{PREFIX}resend {what}"
    return {
        "name": name,
        "description": f"Tries a channel that refused an alert every {spell_duration(pause)}, until it accepts.",
        "trigger": _trigger(
            "Proactive",
            pause,
            match={"prefect.resource.name": [sender, name]},
            match_related={"prefect.resource.id": f"prefect.block-document.{block}"},
            after=[_REFUSED],
            expect=["prefect.automation.action.executed"],
            for_each=["related:block:prefect.resource.id"],
        ),
        "actions": _notify(
            {name: block}, subject, f"{body} This alert is late: the channel refused it at first."
        ),
    }

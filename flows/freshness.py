"""The freshness flow."""

from typing import Any

from prefect import State, flow, get_run_logger
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from blocks.channels import send
from flows.context import current_context, current_listener, current_runtime
from flows.support.output import publish_pictures, show_note, store_artifact
from flows.support.runs import deployed_run, with_start_time
from flows.support.states import errors_as_failed_state
from sellerflow.alerts.channels import NO_CHANNEL
from sellerflow.core.summary import Summary
from sellerflow.core.text import counted
from sellerflow.health.groups import group_problems
from sellerflow.health.verdict import Health, Verdict
from sellerflow.health.verdict import State as Status
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.alerting import Transition, check_and_alert
from sellerflow.jobs.scope import is_in_scope
from sellerflow.settings import Settings


def _emit(transition: Transition, verdict: Verdict) -> None:
    labels = {"kind": verdict.kind, "account": verdict.account, "marketplace": verdict.marketplace}
    emit_event(
        f"sellerflow.source.{transition}",
        resource={
            "prefect.resource.id": f"sellerflow.source.{verdict.name.replace(' ', '.')}",
            "prefect.resource.name": verdict.name,
            **{f"sellerflow.{label}": value for label, value in labels.items() if value},
        },
        payload={
            "reason": verdict.reason,
            "since": verdict.since and verdict.since.isoformat(),
            "last_error": verdict.last_error,
            "fix": verdict.fix,
        },
    )


def _show_health(health: Health, settings: Settings, scope: Scope) -> None:
    """A narrowed run's exit status depends only on the sources in its scope. Other stale ones are just counted."""
    verdicts = tuple(each for each in health.verdicts if not scope or is_in_scope(each, scope, settings))
    in_scope = Health(health.checked_at, verdicts)
    current_listener().health_checked(in_scope)
    if others := len(health.with_state(Status.STALE)) - len(in_scope.with_state(Status.STALE)):
        stale = counted(others, "source is", "sources are")
        show_note(f"Outside this run, {stale} stale. Run `sellerflow status`.")


@flow(name="freshness", flow_run_name=lambda: with_start_time("freshness"))
@errors_as_failed_state
async def freshness() -> State[Any]:
    """Judge every source, and alert. Finding one stale is this flow's job: only an undelivered alert fails it."""
    scheduled = bool((run := deployed_run()) and run.auto_scheduled)
    scope = context.stages.scope if (context := current_context()) and context.stages else Scope()
    async with current_runtime() as runtime:
        # A narrowed run counts as scheduled, since the sources outside it may still await their first load.
        check = await check_and_alert(runtime, send, _emit, scheduled=scheduled or bool(scope))
        headline = f"{check.health.headline}."
        verdicts = [*check.health.verdicts, *([] if runtime.settings.alerts.urls else [NO_CHANNEL])]
        problems = [f"{group.state.upper()}  {group}" for group in group_problems(verdicts)]
        for line in problems:
            get_run_logger().warning("%s", line)
        _show_health(check.health, runtime.settings, scope)
        for line in check.delivered:
            show_note(line)
        if check.heartbeat_error:
            show_note(f"alerts.heartbeat_url was not pinged: {check.heartbeat_error}.")
        await store_artifact(
            "freshness", [Summary(headline, notes=(*problems, *check.delivered, *check.failures))]
        )
        # A bad channel block does not fail a nightly run while another channel works. It does fail a check alone.
        if check.failures and not (check.only_bad_blocks and flow_run.parent_flow_run_id):
            return Failed(message="\n".join(check.failures))
        # An hourly check that sent nothing would store much the same pictures 24 times a day.
        if check.delivered or not scheduled:
            await publish_pictures(runtime)
    return Completed(message=headline)

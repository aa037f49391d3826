"""The freshness flow."""

from typing import Any

from prefect import flow, get_run_logger
from prefect.client.schemas.objects import State
from prefect.context import FlowRunContext
from prefect.events import emit_event
from prefect.runtime import flow_run
from prefect.states import Completed, Failed

from blocks.channels import send
from flows.context import current_runtime
from flows.pictures import publish_pictures
from flows.pulls import say
from flows.runs import dated
from flows.stages import is_narrowed, show_health
from flows.states import errors_as_failed_state
from flows.summaries import store
from sellerflow.alerts.channels import NO_CHANNEL
from sellerflow.core.summary import Summary
from sellerflow.health.groups import group_problems
from sellerflow.health.verdict import Verdict
from sellerflow.jobs.alerting import Transition, check_and_alert


def _is_scheduled() -> bool:
    context = FlowRunContext.get()
    return bool(context and context.flow_run and context.flow_run.auto_scheduled)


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


@flow(name="freshness", flow_run_name=lambda: dated("freshness"))
@errors_as_failed_state
async def freshness() -> State[Any]:
    """Judge every source, and alert. Finding one stale is this flow's job: only an undelivered alert fails it."""
    async with current_runtime() as runtime:
        # What a narrowed night left out may still await its first night.
        check = await check_and_alert(runtime, send, _emit, scheduled=_is_scheduled() or is_narrowed())
    headline = f"{check.health.headline}."
    verdicts = [*check.health.verdicts, *([] if runtime.settings.alerts.urls else [NO_CHANNEL])]
    problems = [f"{group.state.upper()}  {group}" for group in group_problems(verdicts)]
    for line in problems:
        get_run_logger().warning("%s", line)
    show_health(check.health)
    for line in check.delivered:
        say(line)
    if check.heartbeat_error:
        say(f"alerts.heartbeat_url was not pinged: {check.heartbeat_error}.")
    await store("freshness", [Summary(headline, notes=(*problems, *check.delivered, *check.failures))])
    # A night needs no bad channel while another works. The check's own runs fail on it.
    if check.failures and not (check.only_bad_blocks and flow_run.parent_flow_run_id):
        return Failed(message="\n".join(check.failures))
    # A quiet hourly check would store much the same pictures 24 times a day.
    if check.delivered or not _is_scheduled():
        await publish_pictures()
    return Completed(message=headline)

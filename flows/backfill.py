"""The backfill flow."""

from typing import Any

from prefect import flow
from prefect.client.schemas.objects import State
from prefect.runtime import flow_run

from flows.pulls import conclude
from flows.runs import OptionalDay, dated, stand_in_for_overdue_runs, typed_day
from flows.stages import OptionalText, SourceChoice, current_stages, scope_of_run
from flows.states import errors_as_failed_state
from flows.summaries import store
from sellerflow.core.days import Window, requested_range
from sellerflow.core.text import name_some
from sellerflow.errors import BadInput, Permanent, ReportPending, SellerflowError
from sellerflow.ingest.pulls import Outcome
from sellerflow.ingest.scope import ALL, Scope
from sellerflow.ingest.totals import of_pulls
from sellerflow.sources.ads.reporting.pull import ReportPull


def _run_name() -> str:
    days = [str(day) for day in (flow_run.parameters.get("start"), flow_run.parameters.get("end")) if day]
    name = f"backfill {scope_of_run()}".strip()
    return f"{name} {' to '.join(days)}" if days else dated(f"{name} gaps")


@flow(name="backfill", flow_run_name=_run_name)
@errors_as_failed_state
async def backfill(
    start: OptionalDay = None,
    end: OptionalDay = None,
    account: OptionalText = "",
    marketplace: OptionalText = "",
    source: SourceChoice = ALL,
) -> State[Any]:
    """Collect late reports and heal every gap. With dates, read that range again instead.

    Args:
        start: The first day to read again. Leave both dates empty to heal gaps.
        end: The last day to read again.
        account: Pull this account only. Leave empty for all of them.
        marketplace: Pull the ad reports of this marketplace only, such as DE. Leave empty for all of them.
        source: Pull this source only.
    """
    window = requested_range(typed_day("start", start), typed_day("end", end))
    scope = Scope.typed(account, marketplace, source)
    await stand_in_for_overdue_runs()
    async with current_stages(scope) as stages:
        outcomes = await stages.discover()
        plan = await (stages.planner.reread(window) if window else stages.planner.backfill())
        pulls = await stages.run("Re-read" if window else "Gaps", plan)
        stages.backfilled = True
    unusable = stages.settings.origin.failures(scope.tables, scope.account)
    outcomes += [*pulls, *(Outcome("backfill", error=Permanent(line)) for line in unusable)]
    unread = None
    if window and not any(each.error for each in outcomes):
        if scope.accounts(stages.settings, "ads"):
            # Settlements can be asked for any day, so an empty answer must not hide that no ad day was read.
            pulls = [
                outcome
                for pull, outcome in zip(plan.pulls, pulls, strict=True)
                if isinstance(pull, ReportPull) or outcome.pulled.rows or outcome.pulled.changed
            ]
        unread = _none_read(window, pulls, plan.notes)
    outcomes += [Outcome("backfill", error=unread)] if unread else []
    await store("backfill", [of_pulls(outcomes, stages.notes)])
    if isinstance(unread, BadInput):
        raise unread
    return conclude(outcomes, notes=stages.notes)


def _none_read(window: Window, pulls: list[Outcome], notes: list[str]) -> SellerflowError | None:
    """Why no day was read although no pull failed. None if any was."""
    headline = f"no day of {window} could be read"
    if not pulls:
        reasons = "; ".join(note.removeprefix("Not read: ").rstrip(".") for note in notes)
        return BadInput(f"{headline}: {reasons or 'there is no advertising profile to read it for'}")
    if not all(each.pulled.unread or each.pulled.waiting for each in pulls):
        return None
    if any(each.pulled.waiting for each in pulls):
        return ReportPending(f"{headline} yet. The next backfill takes the reports over")
    return Permanent(f"{headline}: {name_some(list(dict.fromkeys(each.pulled.unread for each in pulls)), 3)}")

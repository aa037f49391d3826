"""Verdicts on accounts whose blocks cannot be used. A run leaves those out, so no other judge sees them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sellerflow.alerts.live import UNUSABLE
from sellerflow.alerts.store import read_problems
from sellerflow.health.verdict import State, Verdict
from sellerflow.jobs.judges.lost_tables import read_workers_settings
from sellerflow.runtime import Runtime
from sellerflow.settings.origin import Unusable
from sellerflow.sources import load_connectors

_REPORTED_BY_WORKERS = Unusable(
    "the workers cannot use all of its block",
    "Correct it under Blocks in the Prefect UI. `sellerflow deploy` names the key",
)
_SP_API_TABLES = ("sp_api", "sources.inventory", "sources.price", "sources.listing")


async def add_unusable_blocks(
    runtime: Runtime, now: datetime, verdicts: Sequence[Verdict]
) -> tuple[Verdict, ...]:
    """Add a verdict for each unusable block, and keep open the earlier problems of whatever was left out."""
    left_out = runtime.settings.origin.unusable
    blocks = dict(left_out)
    for name in runtime.settings.accounts:
        # `status` reads the settings file, so it learns of a bad block from the workers' latest run.
        if (workers := await read_workers_settings(runtime, name, now)) and UNUSABLE in workers.absent_tables:
            blocks.setdefault(name, _REPORTED_BY_WORKERS)
    judged = [
        Verdict(
            kind="settings",
            account=name,
            subject=UNUSABLE,
            state=State.STALE,
            reason=unusable.cause,
            fix=f"{unusable.fix}.",
        )
        for name, unusable in blocks.items()
    ] + [_with_block_hints(runtime, verdict) for verdict in verdicts]
    problems = await read_problems(runtime.warehouse) if left_out else {}
    names = {verdict.name for verdict in judged}
    unjudged = [problem.verdict for name, problem in problems.items() if name not in names]
    ads_login = [each.name for each in load_connectors() if each.credentials == "ads"]
    return *judged, *(
        verdict
        for verdict in unjudged
        if (unusable := left_out.get(verdict.account))
        and unusable.affects(("ads",) if verdict.kind in ads_login else _SP_API_TABLES)
    )


def _with_block_hints(runtime: Runtime, verdict: Verdict) -> Verdict:
    """Say in the fix which block to edit. The last error stays as it is: its run may have used other settings."""
    if verdict.state is State.HEALTHY:
        return verdict
    about = f"{verdict.account} {verdict.reason}"
    return replace(verdict, fix=runtime.settings.origin.add_block_hints(verdict.fix, about=about))

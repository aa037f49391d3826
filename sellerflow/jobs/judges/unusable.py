"""What a check says of the accounts that a run had to leave out. No other judge sees them."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from sellerflow.alerts.live import UNUSABLE
from sellerflow.alerts.store import read_problems
from sellerflow.core.origin import Unusable
from sellerflow.health.verdict import State, Verdict
from sellerflow.jobs.judges.lost_tables import workers_row
from sellerflow.runtime import Runtime
from sellerflow.sources import load_connectors

_SEEN_FROM_A_FILE = Unusable(
    "the workers cannot use all of its block",
    "Correct it under Blocks in the Prefect UI. `sellerflow deploy` names the key",
)
_SP_API_TABLES = ("sp_api", "sources.inventory", "sources.price", "sources.listing")


async def with_unusable(runtime: Runtime, now: datetime, verdicts: Sequence[Verdict]) -> tuple[Verdict, ...]:
    """`verdicts`, one on each unusable block, and the problems that were open in what is left out."""
    left_out = runtime.settings.origin.unusable
    blocks = dict(left_out)
    for name in runtime.settings.accounts:
        # `status` reads the settings file, so it learns of a bad block from the workers' latest run.
        if (workers := await workers_row(runtime, name, now)) and UNUSABLE in workers.absent_tables:
            blocks.setdefault(name, _SEEN_FROM_A_FILE)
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
    """The last error is left as it is: the run that stored it may have read other settings."""
    if verdict.state is State.HEALTHY:
        return verdict
    about = f"{verdict.account} {verdict.reason}"
    return replace(verdict, fix=runtime.settings.origin.add_block_hints(verdict.fix, about=about))

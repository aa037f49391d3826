"""The artifact that sums up a run of pulls."""

import re
from collections.abc import Sequence
from typing import Any

from prefect import get_run_logger
from prefect.artifacts import acreate_markdown_artifact
from prefect.client.schemas.objects import State

from sellerflow.pulls import Outcome, explain


async def summarize(job: str, outcomes: Sequence[Outcome], *subflows: State[Any]) -> None:
    try:
        await acreate_markdown_artifact(
            summary(outcomes, subflows), key=f"{job}-summary", description=f"What the {job} run loaded"
        )
    except Exception as error:
        # The rows are loaded, and a missing summary must not say otherwise.
        get_run_logger().warning("The summary could not be saved: %s", explain(error))


def summary(outcomes: Sequence[Outcome], subflows: Sequence[State[Any]] = ()) -> str:
    """Markdown with the totals first, then a row a pull, the unfinished ones on top."""
    if not outcomes:
        return "Nothing was due."
    done = sum(outcome.error is None for outcome in outcomes)
    rows = sum(outcome.pulled.rows for outcome in outcomes)
    lines = [f"**{done:,} of {len(outcomes):,} pulls done, {rows:,} rows loaded.**", ""]
    for then, state in zip(("Then backfill", "Then freshness")[-len(subflows) :], subflows, strict=False):
        lines += [f"{then}: {_text(state.message or str(state.name))}", ""]
    lines += ["| Pull | Result | Days | Rows | Note |", "|:--|:--|--:|--:|:--|"]
    for outcome in sorted(outcomes, key=lambda outcome: (not outcome.error, outcome.queued, outcome.name)):
        result = "Still queued" if outcome.queued else "**Failed**" if outcome.error else "Done"
        pulled, note = outcome.pulled, _text(outcome.cause or outcome.pulled.note)
        lines.append(f"| {_text(outcome.name)} | {result} | {pulled.days:,} | {pulled.rows:,} | {note} |")
    return "\n".join(lines)


def _text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|~&!:@]", r"\\\g<0>", " ".join(text.split()))

"""Sum up a run's pulls, for its state, its artifact and the terminal."""

from collections import Counter
from collections.abc import Sequence

from sellerflow.core.summary import Grid, Summary
from sellerflow.core.text import counted
from sellerflow.ingest.pulls import Outcome

_DONE = "done"
_RESULTS = _FAILED, _QUEUED, _WAITING, _REFUSED = (
    "failed",
    "still queued",
    "waiting in line for the next backfill",
    "refused as not eligible",
)


def describe_totals(outcomes: Sequence[Outcome]) -> str:
    """Such as `5 of 6 pulls done, 1 failed; 957 rows read, 12 changed`."""
    results = Counter(map(_result, outcomes))
    rest = "".join(f", {results[result]:,} {result}" for result in _RESULTS if results[result])
    read, changed = sum(each.result.rows for each in outcomes), sum(each.result.changed for each in outcomes)
    rows = f"; {describe_rows(read, changed)}" if any(each.result.days for each in outcomes) or read else ""
    return f"{results[_DONE]:,} of {counted(len(outcomes), 'pull')} done{rest}{rows}"


def describe_rows(read: int, changed: int) -> str:
    return f"{counted(read, 'row')} read, {changed:,} changed"


def summarise_pulls(outcomes: Sequence[Outcome], notes: Sequence[str] = ()) -> Summary:
    """The totals, and a row for each pull with the unfinished ones on top."""
    if not outcomes:
        return Summary("Nothing was due", notes=tuple(notes))
    rows = [
        (
            outcome.name,
            "FAILED" if _result(outcome) == _FAILED else _result(outcome),
            *(f"{count:,}" for count in (outcome.result.days, outcome.result.rows, outcome.result.changed)),
            outcome.cause or outcome.result.unread_reason or outcome.result.note,
        )
        for outcome in sorted(outcomes, key=lambda each: ((*_RESULTS, _DONE).index(_result(each)), each.name))
    ]
    columns = ("Pull", "Result", "Days", "Rows read", "Rows changed", "Note")
    return Summary(describe_totals(outcomes), grids=(Grid("", columns, tuple(rows)),), notes=tuple(notes))


def _result(outcome: Outcome) -> str:
    if outcome.error:
        return _QUEUED if outcome.queued else _FAILED
    if outcome.result.refused:
        return _REFUSED
    return _WAITING if outcome.result.waiting else _DONE

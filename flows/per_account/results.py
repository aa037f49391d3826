"""Put the ends of the accounts' runs together, as one summary and one failure."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from prefect import State
from prefect.states import Completed, Failed

from flows.support.causes import split_failures, without_affected
from flows.support.pulls import STILL_QUEUED
from sellerflow.core.summary import Grid, Summary
from sellerflow.core.text import counted, name_some

Ends = Mapping[str, State[Any]]
"""The final state of each account's work."""

_MAX_NAMES = 30
"""An alert shows 1,200 characters, and the causes need room too."""


def summarise_accounts(ends: Ends) -> Summary:
    """A row for each account, with the unfinished ones on top."""
    rows = [
        (account, str(state.name), state.message or "")
        for account, state in sorted(ends.items(), key=lambda end: (end[1].is_completed(), end[0]))
    ]
    done = sum(state.is_completed() for state in ends.values())
    grid = Grid("", ("Account", "Result", "Message"), tuple(rows))
    return Summary(f"{done:,} of {counted(len(ends), 'account')} done", grids=(grid,))


def state_of_accounts(ends: Ends) -> State[Any]:
    """Failed with the accounts' names and each cause once, or else Completed. A cancelled run is no failure."""
    failed = {account: state for account, state in sorted(ends.items()) if state.is_failed()}
    if not failed:
        return Completed(message=f"{summarise_accounts(ends).headline}.")
    broken = [account for account, state in failed.items() if state.name != STILL_QUEUED]
    lines = [f"{counted(len(broken), 'account')} failed [{name_some(broken, _MAX_NAMES)}]"] if broken else []
    by_cause: dict[str, dict[str, str]] = defaultdict(dict)
    for account in sorted(failed, key=lambda account: account not in broken):
        for failure in split_failures(failed[account].message or "its run failed"):
            by_cause[without_affected(failure)].setdefault(account, failure)
    lines += [_name_accounts(cause, failures) for cause, failures in by_cause.items()]
    return Failed(name="Failed" if broken else STILL_QUEUED, message="\n".join(lines))


def _name_accounts(cause: str, failures: Mapping[str, str]) -> str:
    """`failures` is each account's own wording of `cause`. One that stands alone and has its name is kept whole."""
    (account, failure), *others = failures.items()
    if not others and account in re.findall(r"[\w-]+", failure):
        return failure
    line, newline, problems = cause.partition("\n")
    return f"{line} [{name_some(list(failures), _MAX_NAMES)}]{newline}{problems}"

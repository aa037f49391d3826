"""Decide whether a failure has a new cause, or repeats one of an earlier run.

The state's message is all that Prefect keeps of an earlier failure, and much of it is Amazon's words, which have no
code. So messages are compared, after masking the parts that vary between runs.
"""

import re
from collections.abc import Iterable

_AFFECTED = re.compile(r" \[[^\[\]]*\](?=$|[.:] |\))")
"""The pulls or SKUs that a failure stopped, which messages put in square brackets."""
_VARYING = re.compile(
    r"""
    (?P<status> \b(?:answered|HTTP|status|SQLSTATE)\ [0-9A-Z]{3,5}\b | \([1-5]\d\d\)(?!\w) | \.py:\d+ )
    | (?P<id> (?<![\w-]) (?=(?:[a-z-]*\d){4}) [a-z\d-]{16,} (?!\w) )
    | (?P<amount> (?<![\w-]) \d+ (?:[.,:T+-]\d+)* Z? (?:\ ?(?:s|min|m|h|days?)\b)? )
    """,
    re.VERBOSE | re.IGNORECASE,
)
_PLURAL = re.compile(r"(?<=\w)s\b|\b(?:is|are|was|were|has|have)\b")
_QUOTED_VALUE = re.compile(r"""(?<!\w)(?:'[^']*'|"[^"]*")""")
_AND_N_MORE = re.compile(r"\s*and (?:at least )?\d+ more")


def split_failures(message: str) -> list[str]:
    """A failure is one line, with any indented lines under it, which list the problems in a source's rows."""
    return re.split(r"\n(?! )", message)


def without_affected(failure: str) -> str:
    """A failure without the pulls or SKUs that it stopped."""
    return _AFFECTED.sub("", failure)


def new_failures(message: str, earlier: Iterable[str]) -> list[str]:
    """The failures in `message` with a cause that is in none of the `earlier` messages."""
    known = {cause for each in earlier for failure in split_failures(each) for cause in _causes(failure)}
    return [failure for failure in split_failures(message) if not _causes(failure) <= known]


def _causes(failure: str) -> set[tuple[str, str]]:
    line, *problems = failure.split("\n")
    problems = [_QUOTED_VALUE.sub("#", each) for each in problems if not _AND_N_MORE.fullmatch(each)]
    return {(_mask(line), _mask(each)) for each in ["", *problems]}


def _mask(line: str) -> str:
    """A line without what differs from run to run: dates, times, counts, ids, and what it stopped."""
    masked = _VARYING.sub(lambda found: found["status"] or "#", without_affected(line.strip()))
    return _PLURAL.sub("", masked)

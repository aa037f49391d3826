"""Put the action that cures a problem's cause before the command that only tries again."""

import re
from dataclasses import replace

from sellerflow.health.verdict import Verdict

# An error is stored as its message, which gives the cause and then the action.
_ACTION = re.compile(
    r"[.:;] (?=(?:add|authorise|check|correct|create|give|if|lower|raise|remove|rotate|run|set|to|upgrade|use) )",
    re.IGNORECASE,
)
_OUR_NAMES = re.compile(r"sellerflow|\b(?:accounts|ads|feeds|settlements)\.\w|database_url")
"""An action of ours names a command, a block or a setting. Amazon's words and a file's rows do not."""


def cure_first(verdict: Verdict) -> Verdict:
    """Move the action in a verdict's last error, if it has one, to the front of its fix."""
    error = verdict.last_error
    # What Amazon said mostly stands in brackets.
    unquoted = re.sub(r"\([^()]*\)", lambda quoted: "_" * len(quoted[0]), error)
    for found in _ACTION.finditer(unquoted):
        cause, action = error[: found.start()], error[found.end() :].rstrip(".")
        if _OUR_NAMES.search(action.partition(". ")[0]):
            then = verdict.fix and f" Then {verdict.fix[0].lower()}{verdict.fix[1:]}"
            return replace(verdict, last_error=cause, fix=f"{action[0].upper()}{action[1:]}.{then}")
    return verdict

"""Make a verdict's fix start with the action that removes the cause, before the command that only retries."""

import re
from dataclasses import replace

from sellerflow.health.verdict import Verdict
from sellerflow.settings import Settings

# The warehouse stores only an error's message, which gives the cause and then the action. So the action has to be
# found by the verb that it starts with.
_ACTION = re.compile(
    r"[.:;] (?=(?:add|authorise|check|correct|create|give|if|lower|raise|remove|rotate|run|set|to|upgrade|use) )",
    re.IGNORECASE,
)
_OUR_NAMES = re.compile(rf"sellerflow|\b(?:{'|'.join(Settings.model_fields)})\.\w|database_url")
"""Our own advice names a command, a block or a setting. Text quoted from Amazon or from a file does not."""


def put_action_first(verdict: Verdict) -> Verdict:
    """Move the action in a verdict's last error, if it has one, to the front of its fix."""
    error = verdict.last_error
    # Text in brackets is mostly quoted from Amazon, so it is masked.
    unquoted = re.sub(r"\([^()]*\)", lambda quoted: "_" * len(quoted[0]), error)
    for found in _ACTION.finditer(unquoted):
        cause, action = error[: found.start()], error[found.end() :].rstrip(".")
        if _OUR_NAMES.search(action.partition(". ")[0]):
            then = verdict.fix and f" Then {verdict.fix[0].lower()}{verdict.fix[1:]}"
            return replace(verdict, last_error=cause, fix=f"{action[0].upper()}{action[1:]}.{then}")
    return verdict

"""The text of an alert. Text from Amazon or a file cannot mention anybody, add markup or make it too long."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC

from sellerflow.alerts.live import is_announcement
from sellerflow.alerts.pending import PendingAlerts, StoredAlert
from sellerflow.core.text import counted, sentence
from sellerflow.health.groups import Group, group_problems
from sellerflow.health.verdict import ALERTS, Health, State, Verdict

# Discord refuses more than 2,000 characters, title included. Slack takes more.
_MAX_BODY = 1700
_MAX_PART = 380
_MAX_FIX = 470
"""Chosen so that a problem whose fix and three other parts are all at their limits fits in `_MAX_BODY`."""
# Apprise turns an escaped `!channel>` back into a mention for Slack, and Discord reads @ even in a code block.
_SAFE_BRACKETS = str.maketrans(
    {"<": "\N{MODIFIER LETTER LEFT ARROWHEAD}", ">": "\N{MODIFIER LETTER RIGHT ARROWHEAD}"}
)
_SAFE_AT = "@\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    included: frozenset[Verdict] = frozenset()
    """The verdicts that fitted in the body."""


def _code_block(lines: Iterable[str]) -> str:
    """A Markdown code block that nothing in `lines` can end."""
    printable = ("".join(c if c.isprintable() or c in _SAFE_AT else " " for c in line) for line in lines)
    return "\n".join(["```", *(re.sub("`+", "`", line) for line in printable), "```"])


def plain_message(title: str, text: str) -> Message:
    return Message(f"sellerflow: {title}", _code_block([_sanitize(text, _MAX_BODY)]))


def compose_message(pending: PendingAlerts, health: Health) -> Message:
    """One message, with new problems before old ones. Those that do not fit are only counted."""
    sections = {
        "LIVE": [verdict for verdict in pending.warnings if is_announcement(verdict)],
        "STALE": pending.opened,
        "RECOVERED": [_closing_verdict(alert) for alert in pending.recovered],
        "RECOVERED OR REMOVED FROM THE SETTINGS": [_closing_verdict(alert) for alert in pending.gone],
        "WARNING": [verdict for verdict in pending.warnings if not is_announcement(verdict)],
        "STILL STALE": pending.still_open,
    }
    lines: list[str] = []
    if not any(sections.values()):
        lines = ["No alert is due. This message proves that the channel works.", ""]
        sections = {"NOTICE": health.with_state(State.NOTICE)}
    included: set[Verdict] = set()
    for heading, verdicts in sections.items():
        for group in map(_drop_excess_sources, group_problems(verdicts)):
            paragraph = [*_paragraph(heading, group), ""]
            if len("\n".join(lines + paragraph)) <= _MAX_BODY:
                lines += paragraph
                included.update(group.verdicts)
    if more := sum(verdict not in included for verdicts in sections.values() for verdict in verdicts):
        lines += [f"And {more} more. Run `sellerflow status`.", ""]
    return Message(f"sellerflow: {_title(pending, health)}", _code_block(lines[:-1]), frozenset(included))


def _title(pending: PendingAlerts, health: Health) -> str:
    live = sorted({verdict.account for verdict in pending.warnings if is_announcement(verdict)})
    parts = [
        (live, "account is live", "accounts are live"),
        (pending.opened, "source is stale", "sources are stale"),
        (pending.recovered, "source has recovered", "sources have recovered"),
        (pending.gone, "problem is over", "problems are over"),
        ([each for each in pending.warnings if not is_announcement(each)], "warning", "warnings"),
        (pending.still_open, "source is still stale", "sources are still stale"),
    ]
    title = ", ".join(counted(len(items), singular, plural) for items, singular, plural in parts if items)
    # A source that awaits its first night raises no alert, but "all is well" would be untrue.
    waiting = any(verdict.kind != ALERTS for verdict in health.with_state(State.STALE))
    return title or ("waiting for the first night" if waiting else "all is well")


def _closing_verdict(alert: StoredAlert) -> Verdict:
    missed = f"it was stale while this channel did not deliver: {alert.verdict.reason}"
    if alert.sent_at:
        return replace(alert.verdict, reason="", since=None, last_error="", fix="")
    return replace(alert.verdict, reason=missed, fix="")


def _drop_excess_sources(group: Group) -> Group:
    while len(group.sources) > _MAX_PART and len(group.verdicts) > 1:
        group = replace(group, verdicts=group.verdicts[:-1])
    return group


def _paragraph(heading: str, group: Group) -> Iterator[str]:
    yield f"{heading}  {_sanitize(group.sources)}"
    if group.reason:
        since = f" Since {group.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC." if group.since else ""
        yield _sanitize(sentence(group.reason)) + since
    if group.last_error:
        yield f"Last error: {_sanitize(group.last_error)}"
    if group.fix:
        yield _sanitize(group.fix, _MAX_FIX)


def _sanitize(text: str, limit: int = _MAX_PART) -> str:
    text = text.translate(_SAFE_BRACKETS).replace("@", _SAFE_AT)
    # Cut the middle, because a long text starts with its cause and ends with what to do.
    half = (limit - 3) // 2
    return text if len(text) <= limit else f"{text[:half]}...{text[-half:]}"

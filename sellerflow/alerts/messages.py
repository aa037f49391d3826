"""The words of an alert. Outside text cannot mention anybody, carry markup or make a message too long."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC

from sellerflow.alerts.live import is_announcement
from sellerflow.alerts.pending import Entry, PendingAlerts
from sellerflow.health.groups import Group, group_problems
from sellerflow.health.verdict import ALERTS, Health, State, Verdict

# Discord refuses more than 2,000 characters, title included. Slack takes more.
_ROOM = 1700
_LONGEST_PART = 380
_LONGEST_FIX = 470
"""With three other parts at their longest, a problem still fits the room."""
# Apprise turns an escaped `!channel>` back into a mention for Slack, and Discord reads @ even in a code block.
_DEFUSED = str.maketrans(
    {"<": "\N{MODIFIER LETTER LEFT ARROWHEAD}", ">": "\N{MODIFIER LETTER RIGHT ARROWHEAD}"}
)
_BROKEN_AT = "@\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    shown: frozenset[Verdict] = frozenset()
    """The verdicts that there was room to spell out."""


def _verbatim(lines: Iterable[str]) -> str:
    """A Markdown code block that nothing in `lines` can end."""
    printable = ("".join(c if c.isprintable() or c in _BROKEN_AT else " " for c in line) for line in lines)
    return "\n".join(["```", *(re.sub("`+", "`", line) for line in printable), "```"])


def plain_message(title: str, text: str) -> Message:
    return Message(f"sellerflow: {title}", _verbatim([_harmless(text, _ROOM)]))


def compose(news: PendingAlerts, health: Health) -> Message:
    """One message, the newest first. What does not fit is counted."""
    sections = {
        "LIVE": [verdict for verdict in news.warnings if is_announcement(verdict)],
        "STALE": news.opened,
        "RECOVERED": [_ended(entry) for entry in news.recovered],
        "RECOVERED OR REMOVED FROM THE SETTINGS": [_ended(entry) for entry in news.gone],
        "WARNING": [verdict for verdict in news.warnings if not is_announcement(verdict)],
        "STILL STALE": news.standing,
    }
    lines: list[str] = []
    if not any(sections.values()):
        lines = ["No alert is due. This message proves that the channel works.", ""]
        sections = {"NOTICE": health.having(State.NOTICE)}
    shown: set[Verdict] = set()
    for heading, verdicts in sections.items():
        for group in map(_shortened, group_problems(verdicts)):
            paragraph = [*_paragraph(heading, group), ""]
            if len("\n".join(lines + paragraph)) <= _ROOM:
                lines += paragraph
                shown.update(group.verdicts)
    if more := sum(verdict not in shown for verdicts in sections.values() for verdict in verdicts):
        lines += [f"And {more} more. Run `sellerflow status`.", ""]
    return Message(f"sellerflow: {_title(news, health)}", _verbatim(lines[:-1]), frozenset(shown))


def _title(news: PendingAlerts, health: Health) -> str:
    live = sorted({verdict.account for verdict in news.warnings if is_announcement(verdict)})
    parts = [
        _count(live, "account is live", "accounts are live"),
        _count(news.opened, "source is stale", "sources are stale"),
        _count(news.recovered, "source has recovered", "sources have recovered"),
        _count(news.gone, "problem is over", "problems are over"),
        _count([each for each in news.warnings if not is_announcement(each)], "warning", "warnings"),
        _count(news.standing, "source is still stale", "sources are still stale"),
    ]
    # A source that awaits its first night is no alarm, and is not well either.
    waiting = any(verdict.kind != ALERTS for verdict in health.having(State.STALE))
    return ", ".join(filter(None, parts)) or ("waiting for the first night" if waiting else "all is well")


def _count(things: Sequence[object], one: str, many: str) -> str:
    return f"{len(things)} {one if len(things) == 1 else many}" if things else ""


def _ended(entry: Entry) -> Verdict:
    missed = f"it was stale while this channel did not deliver: {entry.verdict.reason}"
    if entry.told_at:
        return replace(entry.verdict, reason="", since=None, last_error="", fix="")
    return replace(entry.verdict, reason=missed, fix="")


def _shortened(group: Group) -> Group:
    while len(group.sources) > _LONGEST_PART and len(group.verdicts) > 1:
        group = replace(group, verdicts=group.verdicts[:-1])
    return group


def _paragraph(heading: str, group: Group) -> Iterator[str]:
    yield f"{heading}  {_harmless(group.sources)}"
    if group.reason:
        since = f" Since {group.since.astimezone(UTC):%Y-%m-%d %H:%M} UTC." if group.since else ""
        yield _harmless(group.reason[:1].upper() + group.reason[1:].rstrip(".") + ".") + since
    if group.last_error:
        yield f"Last error: {_harmless(group.last_error)}"
    if group.fix:
        yield _harmless(group.fix, _LONGEST_FIX)


def _harmless(text: str, most: int = _LONGEST_PART) -> str:
    text = text.translate(_DEFUSED).replace("@", _BROKEN_AT)
    # A long text starts with its cause and ends with what to do, so the middle goes.
    half = (most - 3) // 2
    return text if len(text) <= most else f"{text[:half]}...{text[-half:]}"

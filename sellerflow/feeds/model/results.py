"""What became of each message of a submission."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from sellerflow.amazon.feeds import Issue, ProcessingReport
from sellerflow.core.text import quote
from sellerflow.feeds.model.outcome import name_skus

_INTERNAL_ERROR = "4000000"


class MessageStatus(StrEnum):
    """What became of one message."""

    ACCEPTED = "accepted"
    REJECTED = "rejected"
    FAILED = "failed"
    """It may or may not have been applied, and has used up an attempt."""
    LOST = "lost"
    """It may or may not have been applied, through no fault of its own."""
    UNSENT = "unsent"


@dataclass(frozen=True)
class Result:
    """What became of a submission."""

    default: MessageStatus
    """The fate of each message that `statuses` does not name."""
    detail: str = ""
    statuses: Mapping[str, MessageStatus] = field(default_factory=dict)
    issues: Mapping[str, Sequence[Issue]] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredResult:
    accepted: int = 0
    rejected: Sequence[str] = ()
    out_of_attempts: Sequence[str] = ()
    """The SKUs that are out of attempts."""


def status_from_issues(issues: Sequence[Issue]) -> MessageStatus:
    """An error rejects a message, unless it is only Amazon's own internal one, which asks for another try."""
    codes = {str(issue.code) for issue in issues if issue.severity == "ERROR"}
    return (
        MessageStatus.FAILED
        if codes == {_INTERNAL_ERROR}
        else MessageStatus.REJECTED
        if codes
        else MessageStatus.ACCEPTED
    )


def internal_error(skus: Sequence[str]) -> str:
    return f"Amazon had an internal error ({_INTERNAL_ERROR}) on [{name_skus(skus)}]"


def read_result(
    report: ProcessingReport, skus: Sequence[str], feed_status: str, ending: str, *, adopted: bool
) -> Result:
    """Give each message its fate. None counts as accepted unless the report's totals bear that out."""
    issues: defaultdict[str, list[Issue]] = defaultdict(list)
    feed_errors: list[str] = []
    is_other_feed = report.summary.messages_processed != len(skus)
    for issue in report.issues:
        if issue.message_id is not None and 1 <= issue.message_id <= len(skus):
            sku = skus[issue.message_id - 1]
            is_other_feed |= issue.sku not in (None, sku)
            issues[sku].append(issue)
        elif issue.severity == "ERROR":
            feed_errors.append(f"{issue.code} {issue.message}".strip())
    if adopted and is_other_feed:
        return Result(
            MessageStatus.LOST, "the answer to a feed was lost, and the feed found in its place was another"
        )
    statuses = {
        sku: status
        for sku, found in issues.items()
        if (status := status_from_issues(found)) is not MessageStatus.ACCEPTED
    }
    if feed_status == "DONE" and report.summary.messages_accepted >= len(skus) - len(statuses):
        failed = [sku for sku, status in statuses.items() if status is MessageStatus.FAILED]
        return Result(MessageStatus.ACCEPTED, internal_error(failed) if failed else "", statuses, issues)
    reason = (
        quote("; ".join(feed_errors))
        or f"{report.summary.messages_accepted} of {len(skus)} messages accepted"
    )
    return Result(MessageStatus.FAILED, f"{ending}: {reason}", statuses, issues)

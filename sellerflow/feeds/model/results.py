"""Decide from Amazon's answer what became of each message in a submission.

A processing report names only the messages that had issues. The others count as accepted if the report's totals agree,
and as failed if they do not.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from sellerflow.amazon.feeds import Issue, ProcessingReport
from sellerflow.core.text import quote
from sellerflow.feeds.model.outcome import name_skus

_INTERNAL_ERROR = "4000000"


class MessageStatus(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    FAILED = "failed"
    """Amazon may or may not have applied it. This uses up one of `feeds.max_attempts`."""
    LOST = "lost"
    """Amazon may or may not have applied it. This uses up no attempt."""
    UNSENT = "unsent"


@dataclass(frozen=True)
class Result:
    default: MessageStatus
    """The status of each SKU that `statuses` does not name."""
    detail: str = ""
    statuses: Mapping[str, MessageStatus] = field(default_factory=dict)
    issues: Mapping[str, Sequence[Issue]] = field(default_factory=dict)


def status_from_issues(issues: Sequence[Issue]) -> MessageStatus:
    """Any error rejects a message, except Amazon's internal error, which asks for another try."""
    codes = {str(issue.code) for issue in issues if issue.severity == "ERROR"}
    if not codes:
        return MessageStatus.ACCEPTED
    return MessageStatus.FAILED if codes == {_INTERNAL_ERROR} else MessageStatus.REJECTED


def describe_internal_error(skus: Sequence[str]) -> str:
    return f"Amazon had an internal error ({_INTERNAL_ERROR}) on [{name_skus(skus)}]"


def read_result(
    report: ProcessingReport, skus: Sequence[str], feed_status: str, ending: str, *, adopted: bool
) -> Result:
    """`skus` are in the order of their messages. An `adopted` feed was matched by time, and may not be ours."""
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
        detail = "the answer to a feed was lost, and the feed found in its place was another"
        return Result(MessageStatus.LOST, detail)
    statuses = {sku: status_from_issues(found) for sku, found in issues.items()}
    not_accepted = {sku: status for sku, status in statuses.items() if status is not MessageStatus.ACCEPTED}
    accepted = report.summary.messages_accepted
    if feed_status == "DONE" and accepted >= len(skus) - len(not_accepted):
        failed = [sku for sku, status in statuses.items() if status is MessageStatus.FAILED]
        return Result(
            MessageStatus.ACCEPTED, describe_internal_error(failed) if failed else "", not_accepted, issues
        )
    reason = quote("; ".join(feed_errors)) or f"{accepted} of {len(skus)} messages accepted"
    return Result(MessageStatus.FAILED, f"{ending}: {reason}", not_accepted, issues)

"""Cancel feeds that Amazon has queued and not begun to process."""

from sellerflow.amazon.feeds import cancel_feed
from sellerflow.amazon.sp_api import CALL_ERRORS, SpApi
from sellerflow.core.text import counted, quote
from sellerflow.errors import AuthRejected
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.model.results import MessageStatus, Result
from sellerflow.feeds.store.submissions import Submission, SubmissionStore


async def try_cancel(api: SpApi, submission: Submission, skus: list[str], detail: str) -> Result | None:
    """Cancel a feed if Amazon allows. An adopted feed is left alone, because it may be another app's."""
    if not submission.feed_id or submission.adopted or not await cancel_feed(api, submission.feed_id):
        return None
    # Every message is unsent. The submission itself is failed, because it still counts against the quota.
    return Result(MessageStatus.FAILED, detail, dict.fromkeys(skus, MessageStatus.UNSENT))


async def cancel_unfinished(api: SpApi, submissions: SubmissionStore) -> list[str]:
    """Cancel a paused account's feeds, and return a sentence on each unfinished submission.

    The newest is cancelled first. Otherwise Amazon would start on it as soon as the one before it was gone.
    """
    sentences = []
    for submission in reversed(await submissions.unfinished()):
        skus = await submissions.skus(submission)
        what = f"{submission.name}, {counted(submission.messages, 'change')}: {name_skus(skus)}"
        if not submission.feed_id:
            sentences.append(f"Some of these were already leaving, and may be applied ({what}).")
            continue
        feed = f"Feed {quote(submission.feed_id)}"
        try:
            result = await try_cancel(api, submission, skus, f"{feed} was cancelled by a pause")
            cause = "it is past Amazon's queue"
        except (*CALL_ERRORS, AuthRejected) as error:
            result, cause = None, str(error)
        if result:
            await submissions.store_result(submission, result)
            sentences.append(f"{feed} was cancelled, and its changes wait again ({what}).")
        else:
            cause = "it may be another app's" if submission.adopted else cause
            sentences.append(f"{feed} is with Amazon, and was not cancelled because {cause} ({what}).")
    return sentences[::-1]

"""Take back from Amazon what a paused account still has there."""

from sellerflow.amazon.sp_api import SpApi
from sellerflow.core.text import counted, quote
from sellerflow.errors import AnswerLost, AuthRejected, Refused, Throttled, Unreachable
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.feeds.send import results
from sellerflow.feeds.store.submissions import SubmissionStore


async def cancel_unfinished(api: SpApi, submissions: SubmissionStore) -> list[str]:
    """Cancel the feeds that Amazon has not begun, and say in a sentence what became of each submission.

    The newest goes first, or Amazon would start on it as soon as the one before it was cancelled.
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
            was_cancelled, cause = await results.try_cancel(api, submission), "it is past Amazon's queue"
        except (Throttled, Unreachable, AnswerLost, Refused, AuthRejected) as error:
            was_cancelled, cause = False, str(error)
        if was_cancelled:
            await submissions.store_result(
                submission, results.cancelled_result(skus, f"{feed} was cancelled by a pause")
            )
            sentences.append(f"{feed} was cancelled, and its changes wait again ({what}).")
        else:
            cause = "it may be another app's" if submission.adopted else cause
            sentences.append(f"{feed} is with Amazon, and was not cancelled because {cause} ({what}).")
    return sentences[::-1]

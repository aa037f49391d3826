"""`feeds pause` and `feeds resume`."""

import asyncio
from datetime import timedelta

from sellerflow.core.summary import Summary
from sellerflow.core.text import counted
from sellerflow.feeds.model.accounts import feed_accounts, require_feed_accounts, unusable_feed_accounts
from sellerflow.feeds.model.reasons import counts_as_pending
from sellerflow.feeds.send.cancel import cancel_unfinished
from sellerflow.feeds.status.summary import local_time
from sellerflow.feeds.store import pause as pauses
from sellerflow.feeds.store.queue import Queue
from sellerflow.feeds.store.submissions import SubmissionStore
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings

_MAX_POLLS, _POLL_INTERVAL = 8, timedelta(seconds=0.25)


def _accounts(settings: Settings, only: str) -> list[str]:
    """Include accounts whose block is unusable. Unpaused, they would send as soon as it is corrected."""
    if unusable := unusable_feed_accounts(settings, only):
        return unusable if only else [*feed_accounts(settings), *unusable]
    return require_feed_accounts(settings, only)


async def pause(runtime: Runtime, account: str = "") -> list[Summary]:
    """Store the pause first, since the rest may fail. Then cancel what Amazon allows, and list what it still has."""
    since = await pauses.pause(runtime, _accounts(runtime.settings, account.strip()))

    async def cancel_feeds(name: str) -> list[str]:
        if unusable_feed_accounts(runtime.settings, name):
            return [f"No feed was cancelled at Amazon, because {runtime.settings.origin.unusable[name]}."]
        submissions = SubmissionStore(runtime, name)
        # A sender may be in the middle of a call. Give it a moment to store the feed's id.
        for _ in range(_MAX_POLLS):
            if all(submission.feed_id for submission in await submissions.unfinished()):
                break
            await runtime.clock.sleep(_POLL_INTERVAL)
        return await cancel_unfinished(runtime.sp_api(name), submissions) or [
            "Nothing is unfinished at Amazon."
        ]

    async def summary(name: str) -> Summary:
        notes = await cancel_feeds(name)
        return Summary(
            f"{name}: paused since {local_time(since[name], runtime.settings)}. Nothing is sent, not even a sell-out",
            notes=(*notes, f"`sellerflow feeds resume --account {name}` ends the pause."),
        )

    return await asyncio.gather(*map(summary, since))


async def resume(runtime: Runtime, account: str = "") -> list[Summary]:
    summaries = []
    for name in _accounts(runtime.settings, account.strip()):
        if not await pauses.resume(runtime, name):
            summaries.append(Summary(f"{name} was not paused"))
            continue
        if unusable_feed_accounts(runtime.settings, name):
            why = runtime.settings.origin.unusable[name]
            summaries.append(Summary(f"{name}: resumed. Nothing is sent yet, because {why}"))
            continue
        waiting = await Queue(runtime, name).pending_counts()
        changes = sum(row.changes for row in waiting if counts_as_pending(row.blocked_by))
        mode = runtime.settings.accounts[name].feed_mode
        then = f"feed_mode is {mode}"
        if mode == "live":
            then = f"The next sender takes {counted(changes, 'change')}"
        summaries.append(Summary(f"{name}: resumed. {then}"))
    return summaries

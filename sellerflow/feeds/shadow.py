"""Build what would be sent, and send none of it."""

import asyncio

from sellerflow.feeds.messages import Item, documents, encode, message
from sellerflow.feeds.outcome import Preview
from sellerflow.feeds.pacing import Lane, goes_by_patch
from sellerflow.feeds.queue import Queue
from sellerflow.runtime import Runtime

_EXAMPLES = 3


async def preview(runtime: Runtime, account: str) -> list[Preview]:
    """Everything that could go now, pilot SKU or not, in the order in which it would."""
    settings = runtime.settings
    queue = Queue(runtime, account, sellouts_apart=settings.feeds.patch_below > 0, pilot_only=False)

    def build(lane: Lane, items: list[Item]) -> Preview:
        feeds = sum(
            1 for _ in documents(settings.accounts[account].seller_id, lane.kind, lane.marketplace, items)
        )
        examples = (encode(message(lane.kind, lane.marketplace, item)).decode() for item in items[:_EXAMPLES])
        by_patch = goes_by_patch(lane, settings.feeds)
        return Preview(lane.kind, lane.marketplace, len(items), 0 if by_patch else feeds, tuple(examples))

    lanes = sorted(await queue.lanes(), key=lambda lane: not lane.sellouts)
    return [await asyncio.to_thread(build, lane, await queue.items(lane, None)) for lane in lanes]

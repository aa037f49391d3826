"""Build what would be sent, and send none of it."""

import asyncio

from sellerflow.feeds.messages import Item, documents, encode, message
from sellerflow.feeds.outcome import Preview
from sellerflow.feeds.pacing import Lane, goes_by_patch
from sellerflow.feeds.queue import Queue
from sellerflow.runtime import Runtime


async def preview(runtime: Runtime, account: str) -> list[Preview]:
    """Everything that could go now, pilot SKU or not, in the order in which it would."""
    settings, seller_id = runtime.settings.feeds, runtime.settings.accounts[account].seller_id
    queue = Queue(runtime, account, sellouts_apart=settings.patch_below > 0, pilot_only=False)

    def build(lane: Lane, items: list[Item]) -> Preview:
        feeds = sum(1 for _ in documents(seller_id, lane.kind, lane.marketplace, items))
        example = encode(message(lane.kind, lane.marketplace, items[0])).decode()
        feeds = 0 if goes_by_patch(lane, settings) else feeds
        return Preview(lane.kind, lane.marketplace, len(items), feeds, items[0], example)

    previews = []
    for lane in sorted(await queue.lanes(), key=lambda lane: not lane.sellouts):
        if items := await queue.items(lane, None):
            previews.append(await asyncio.to_thread(build, lane, items))
    return previews

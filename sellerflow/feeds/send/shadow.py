"""Build what would be sent, have Amazon check a sample of it, and send none of it."""

import asyncio
import random
from dataclasses import replace

from sellerflow.amazon.listings import preview_patch
from sellerflow.amazon.sp_api import SpApi
from sellerflow.core.text import quote
from sellerflow.errors import AnswerLost, AuthRejected, Refused, Throttled, Unreachable
from sellerflow.feeds.model.messages import Item, as_patch, documents, encode, message
from sellerflow.feeds.model.outcome import Preview, SendOutcome
from sellerflow.feeds.model.pacing import Lane, goes_by_patch
from sellerflow.feeds.store.queue import Queue
from sellerflow.runtime import Runtime

_SAMPLE = 5
"""Messages for each marketplace and kind: a second's worth."""


async def preview(runtime: Runtime, api: SpApi, outcome: SendOutcome) -> None:
    """Add to `outcome` everything that could go now, pilot SKU or not, in the order in which it would."""
    settings = runtime.settings.feeds
    queue = Queue(runtime, api.account, sellouts_apart=settings.patch_below > 0, preview=True)
    # A pilot's real messages are the better check.
    asking = outcome.mode == "shadow"

    def build(lane: Lane, items: list[Item]) -> Preview:
        feeds = sum(1 for _ in documents(api.seller_id, lane.kind, lane.marketplace, items))
        example = encode(message(lane.kind, lane.marketplace, items[0])).decode()
        feeds = 0 if goes_by_patch(lane, settings) else feeds
        return Preview(lane.kind, lane.marketplace, len(items), feeds, items[0], example)

    for lane in sorted(await queue.lanes(), key=lambda lane: not lane.sellouts):
        if not (items := await queue.items(lane, None)):
            continue
        built = await asyncio.to_thread(build, lane, items)
        if asking:
            try:
                built = await _checked(api, built, _sample(items, runtime.clock.now().timestamp()))
            except (Throttled, Unreachable, AnswerLost, Refused, AuthRejected) as error:
                outcome.warn(f"Amazon could not check a sample of the messages: {error}")
                asking = False
        outcome.previews.append(built)


def _sample(items: list[Item], seed: float) -> list[Item]:
    """Other SKUs at each run, and one of each combination of fields before a second of any."""
    shuffled = random.Random(seed).sample(items, len(items))
    unlike = {frozenset(item.wanted): item for item in shuffled}
    return list({item.sku: item for item in [*unlike.values(), *shuffled[:_SAMPLE]]}.values())[:_SAMPLE]


async def _checked(api: SpApi, built: Preview, items: list[Item]) -> Preview:
    checked, objections = 0, []
    for item in items:
        if body := as_patch(message(built.kind, built.marketplace, item)):
            checked += 1
            for issue in await preview_patch(api, built.marketplace, item.sku, encode(body)):
                objections.append((item.sku, quote(f"{issue.severity} {issue.code} {issue.message}")))
    return replace(built, checked=checked, objections=tuple(objections))

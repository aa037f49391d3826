"""Shadow mode: build what would be sent, have Amazon validate a sample of it, and send none of it."""

import asyncio
import random
from dataclasses import replace

from sellerflow.amazon.listings import preview_patch
from sellerflow.amazon.sp_api import CALL_ERRORS, SpApi
from sellerflow.core.text import quote
from sellerflow.errors import AuthRejected
from sellerflow.feeds.model.messages import Item, as_patch, build_documents, build_message, encode
from sellerflow.feeds.model.outcome import Preview, SendOutcome
from sellerflow.feeds.model.pacing import PendingBatch, goes_by_patch
from sellerflow.feeds.store.queue import Queue
from sellerflow.runtime import Runtime

_SAMPLE_SIZE = 5
"""For each marketplace and kind. Validating that many takes a second."""


async def add_previews(runtime: Runtime, api: SpApi, outcome: SendOutcome) -> None:
    """Add to `outcome` every batch that could go now, in the order of sending, as if there were no pilot."""
    settings = runtime.settings.feeds
    queue = Queue(runtime, api.account, separate_sellouts=settings.patch_below > 0, preview=True)
    # With pilot SKUs, real messages are sent, which checks more than a validation does.
    validate = outcome.mode == "shadow"

    def build(batch: PendingBatch, items: list[Item]) -> Preview:
        feeds = sum(1 for _ in build_documents(api.seller_id, batch.kind, batch.marketplace, items))
        example = encode(build_message(batch.kind, batch.marketplace, items[0])).decode()
        feeds = 0 if goes_by_patch(batch, settings) else feeds
        return Preview(batch.kind, batch.marketplace, len(items), feeds, items[0], example)

    for batch in sorted(await queue.batches(), key=lambda batch: not batch.sellouts):
        if not (items := await queue.items(batch, None)):
            continue
        built = await asyncio.to_thread(build, batch, items)
        if validate:
            try:
                built = await _validate_sample(api, built, _sample(items, runtime.clock.now().timestamp()))
            except (*CALL_ERRORS, AuthRejected) as error:
                outcome.warn(f"Amazon could not check a sample of the messages: {error}")
                validate = False
        outcome.previews.append(built)


def _sample(items: list[Item], seed: float) -> list[Item]:
    """Pick different SKUs in each run, and cover as many combinations of fields as the sample can hold."""
    shuffled = random.Random(seed).sample(items, len(items))
    by_fields = {frozenset(item.wanted): item for item in shuffled}
    return list({item.sku: item for item in [*by_fields.values(), *shuffled[:_SAMPLE_SIZE]]}.values())[
        :_SAMPLE_SIZE
    ]


async def _validate_sample(api: SpApi, built: Preview, items: list[Item]) -> Preview:
    checked, issues = 0, []
    for item in items:
        if body := as_patch(build_message(built.kind, built.marketplace, item)):
            checked += 1
            for issue in await preview_patch(api, built.marketplace, item.sku, encode(body)):
                issues.append((item.sku, quote(f"{issue.severity} {issue.code} {issue.message}")))
    return replace(built, checked=checked, issues=tuple(issues))

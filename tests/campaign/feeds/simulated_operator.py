"""A simulated operator, who knows which snapshots were meant. Each action also updates the desired state."""

import asyncio
import random
from collections import Counter
from contextlib import suppress

from sellerflow.errors import BadInput, WarehouseUnavailable
from sellerflow.feeds.controls import pausing, undo, unsent
from sellerflow.feeds.status.overview import feed_status


class Operator:
    def __init__(self, harness, desired, snapshots, invariants):
        self._harness, self._runtime, self._counts = harness, harness.runtime, harness.counts
        self._desired, self._snapshots, self._invariants = desired, snapshots, invariants
        self._holds, self._rng = [], random.Random(harness.rng.random())

    async def pause(self, account):
        """Pause sending. From the moment that this returns, any submission is a violation."""
        while True:
            with suppress(WarehouseUnavailable):
                await pausing.pause(self._runtime, account)
                break
            await asyncio.sleep(0.05)
        await self._harness.wait_for_calls()
        self._invariants.stopped[account] = "during a pause"

    async def resume(self, account):
        del self._invariants.stopped[account]
        await pausing.resume(self._runtime, account)

    async def release(self, keys):
        """Release these keys by SKU, so that an unexpected hold stays and a missing hold is an error."""
        account, kind, marketplace, _ = keys[0]
        self._desired.allow(keys)
        skus = [key.sku for key in keys]
        await unsent.release(self._runtime, account, kind=kind, marketplace=marketplace, skus=skus)
        self._counts["hold released"] += 1

    async def discard(self, earlier):
        """Drop unsent changes. `earlier` has the values that Amazon must then keep."""
        await self._revert(unsent.discard, earlier)
        self._counts["discard"] += 1

    async def undo(self, earlier, **options):
        self._harness.tick()
        await self._revert(undo.undo, earlier, **options)
        self._counts["undo"] += 1

    async def try_to_undo_a_sellout(self, key):
        """The desired state stays at zero, whatever the product answers."""
        with suppress(BadInput):
            proposal = await undo.undo(self._runtime, "inventory", key.account, skus=[key.sku])
            if proposal.apply:
                await proposal.apply()

    def expect_hold(self, earlier):
        """Note that some prices were a mistake and should be held. `earlier` has their values from before it."""
        self._holds.append(earlier)

    async def resolve_holds(self):
        while self._holds:
            earlier = self._holds.pop()
            if self._rng.random() < 0.5:
                await self.discard(earlier)
            else:
                await self._snapshots.want(earlier)
                self._counts["hold corrected"] += 1

    async def confirm_backup(self, account):
        await unsent.release(self._runtime, account)

    async def retry_failed(self):
        """Release the changes that are out of attempts, as the alert advises. By this time, nothing may be held."""
        for status in await feed_status(self._runtime):
            waiting = sum((Counter(marketplace.blocked_by) for marketplace in status.marketplaces), Counter())
            assert not waiting["held"], f"a harmless change is held: {status.marketplaces}"
            assert not waiting["restored"], f"a confirmed change waits as restored: {status.marketplaces}"
            if waiting["failed"]:
                await unsent.release(self._runtime, status.account)
                self._counts["change out of attempts"] += 1

    async def _revert(self, control, earlier, **options):
        account, kind, marketplace, _ = next(iter(earlier))
        skus = [key.sku for key in earlier]
        proposal = await control(self._runtime, kind, account, marketplace=marketplace, skus=skus, **options)
        added = self._desired.want(earlier)
        await proposal.apply()
        self._desired.confirm(added)

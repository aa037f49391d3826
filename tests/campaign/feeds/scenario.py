"""A shop's feeds, in rounds. Each round has events, runs with faults, runs without faults, and the checks.

An event is an async generator that takes the scenario and an account. It runs up to its first `yield` before the
round's runs with faults, up to its second after them, and to its end once the round has passed its checks.
"""

import random
from datetime import timedelta

from sellerflow.warehouse.migrate import migrate
from tests.campaign.feeds.desired_state import FIELDS, DesiredState
from tests.campaign.feeds.invariants import FeedInvariants
from tests.campaign.feeds.simulated_operator import Operator
from tests.campaign.feeds.snapshots import Snapshots

SMALL, LARGE = 16, 110
"""SKUs in a catalogue. A change to all of a large one goes by feed, under the default `patch_below`."""
_SUBMIT_CALLS = ["upload", "upload", "create_feed", "patch_listing", "patch_listing"]
_ORDER_CHANCE = 0.15


def events_for_seed(events, seed, size):
    """A seed's share of the events. Consecutive seeds go through all of them, in a new order each time."""
    chosen = []
    for index in range((seed - 1) * size, seed * size):
        shuffled = random.Random(index // len(events)).sample(events, len(events))
        chosen.append(shuffled[index % len(events)])
    return list(dict.fromkeys(chosen))


class FeedScenario:
    """`driver` runs the senders and waits, either on the injected clock or through real processes."""

    def __init__(self, harness, driver, size):
        self.harness, self.driver, self.counts = harness, driver, harness.counts
        self.rng = random.Random(harness.rng.random())
        self.amazon, self.catalogue, self.feeds = (
            harness.amazon,
            harness.amazon.sp_api.catalogue,
            harness.amazon.sp_api.feeds,
        )
        self.catalogue.size = size
        self.desired = DesiredState(self.catalogue)
        self.invariants = FeedInvariants(harness.amazon, self.desired)
        self.snapshots = Snapshots(harness, self.desired)
        self.operator = Operator(harness, self.desired, self.snapshots, self.invariants)
        self.before_each_run = []
        """Functions that add an event's own faults and triggers. They are told whether the run is one with faults."""
        self.background_tasks = []
        """Tasks that those triggers started. They are awaited after the run."""
        self.min_recovery_wait = timedelta()
        """How long this round's recovery must wait before every value can have reached Amazon."""
        self.amazon_is_readable = True
        self._sandbox_rng = random.Random(self.rng.random())
        self._faults_are_on = False
        harness.injector.call_listeners += [self.invariants.note_call, self._take_an_order]
        self.feeds.processing_time = self._feed_time
        for status in ("FATAL", "CANCELLED"):
            self.feeds.add_fault(
                status, times=None, when=lambda _: self._faults_are_on and self._sandbox_rng.random() < 0.1
            )

    async def run(self, shop_events, seller_events, *, send_prices_first=None):
        """Run a first round, in which every SKU is new, and then one round for each of the seller's events.

        `send_prices_first` is a run for the prices alone, since a listings report is not used for a SKU whose
        stock or title has been sent.
        """
        await migrate(self.harness.runtime.warehouse)
        if send_prices_first:
            await self.snapshots.change(["price"], everything=True)
            await send_prices_first()
        kinds = ["inventory", "listing"] if send_prices_first else FIELDS
        await self.snapshots.change(kinds, everything=True)
        rounds = [[], *([event] for event in seller_events)]
        for event in shop_events:
            self.rng.choice(rounds).append(event)
        for events in rounds:
            await self._round(events)

    async def run_with_faults(self):
        def prepare():
            for add in self.before_each_run:
                add(with_faults=True)
            if self.rng.random() < 0.7 and not self.invariants.stopped:
                self.harness.injector.add_trigger(
                    _SUBMIT_CALLS, self._change_during_submission, blocking=True
                )

        self.invariants.note_run()
        self._faults_are_on = True
        await self.driver.run_with_faults(prepare)
        self._faults_are_on = False
        while self.background_tasks:
            await self.background_tasks.pop()
        self.invariants.check_history()

    async def run_without_faults(self):
        """Run the senders with no faults but the events' own, and return the problems that they reported."""
        self.invariants.note_run()
        for add in self.before_each_run:
            add(with_faults=False)
        problems = await self.driver.run_without_faults()
        self.amazon.faults.clear()
        self.invariants.check_history()
        return problems

    def messages(self, sku):
        """The text of each message for a SKU that Amazon has processed."""
        patches = [
            call.body
            for call in self.amazon.calls
            if call.operation == "patch_listing" and call.status == 200 and call.path.endswith(f"/{sku}")
        ]
        in_feeds = [
            message
            for feed in self.feeds.all()
            if feed.status == "DONE"
            for message in feed.messages
            if message["sku"] == sku
        ]
        return [str(message) for message in patches + in_feeds]

    async def _round(self, events):
        rng, snapshots = self.rng, self.snapshots
        running = [event(self, rng.choice(list(self.harness.accounts))) for event in events]
        print(f"{self.harness.clock.now():%d %T} a round of", *(event.__name__ for event in events))
        for event in running:
            await self._advance(event)
        for _ in range(rng.choice(self.driver.faulty_runs_per_round)):
            await snapshots.change(rng.sample(list(FIELDS), rng.choice([1, 2])))
            if rng.random() < 0.2:
                await snapshots.record_outdated()
            if rng.random() < 0.3:
                await snapshots.record_again(rng.choice(list(self.harness.accounts)), "price")
            await self.run_with_faults()
            await self.driver.wait(timedelta(minutes=rng.choice([1, 15, 60])))
        for event in reversed(running):
            await self._advance(event)
        if rng.random() < 0.5:
            await self.run_with_faults()
        await self.recover()
        for event in running:
            await self._advance(event)
        snapshots.reserved.clear()

    async def recover(self):
        await self.run_without_faults()
        self.invariants.check_zeros()
        # Long enough for the slowest feeds to leave Amazon's queue, one after another.
        await self.driver.wait(max(self.min_recovery_wait, timedelta(hours=2)))
        self.min_recovery_wait = timedelta()
        await self.operator.resolve_holds()
        # The product never raises a quantity from an old snapshot, so recovery needs a fresh export.
        for account in self.harness.accounts:
            await self.snapshots.export_stock(account)
        if await self.run_without_faults():
            await self.operator.retry_failed()
            # Amazon's quota may leave some feeds for the next run.
            await self.driver.wait(timedelta(minutes=15))
            assert not (left := await self.run_without_faults()), (
                f"runs without faults left work undone: {left}"
            )
        self.invariants.check_live()

    async def _advance(self, event):
        # Reseeding keeps the later events the same, however many random numbers this one draws.
        next_seed = self.rng.random()
        await anext(event, None)
        self.rng.seed(next_seed)

    async def _change_during_submission(self):
        self.counts["change during a submission"] += 1
        await self.snapshots.change()

    def _feed_time(self, feed):
        self.invariants.note_feed(feed)
        self.counts[f"{feed.kind} feed"] += 1
        return self._sandbox_rng.choice(
            self.driver.feed_times if self._faults_are_on else self.driver.feed_times[:1]
        )

    def _take_an_order(self, _operation, account):
        if self._faults_are_on and account and self._sandbox_rng.random() < _ORDER_CHANCE:
            sku = self._sandbox_rng.choice(self.snapshots.initial_keys(account, "inventory")).sku
            self.counts["order during a run"] += self.catalogue.order(account, sku)

"""A shop's feeds, in rounds. Each round has events, runs under faults, and then calm runs and the checks.

An event is an async generator of the story and an account. It runs to its first `yield` before the round's troubled
runs, to its second after them, and to its end once the round has passed its checks.
"""

import random
from datetime import timedelta

from sellerflow.warehouse.migrate import migrate
from tests.campaign.desired_state import FIELDS, DesiredState
from tests.campaign.feed_invariants import FeedInvariants
from tests.campaign.simulated_operator import Operator
from tests.campaign.snapshots import Snapshots

SMALL, LARGE = 16, 110
"""SKUs in a catalogue. A change to all of a large one goes by feed, under the default `patch_below`."""
_SUBMITTING = ["upload", "upload", "create_feed", "patch_listing", "patch_listing"]
_ORDER_CHANCE = 0.15


def deal(events, seed, size):
    """A seed's share of the events. Consecutive seeds go through all of them, in a new order each time."""
    dealt = []
    for place in range((seed - 1) * size, seed * size):
        shuffled = random.Random(place // len(events)).sample(events, len(events))
        dealt.append(shuffled[place % len(events)])
    return list(dict.fromkeys(dealt))


class FeedStory:
    """`pace` is the campaign's way to make a `troubled` or `calm` run and to `wait`, and its numbers."""

    def __init__(self, trial, pace, size):
        self.trial, self.pace, self.struck = trial, pace, trial.struck
        self.dice = random.Random(trial.dice.random())
        self.amazon, self.catalogue, self.feeds = (
            trial.amazon,
            trial.amazon.sp_api.catalogue,
            trial.amazon.sp_api.feeds,
        )
        self.catalogue.size = size
        self.desired = DesiredState(self.catalogue)
        self.invariants = FeedInvariants(trial.amazon, trial.accounts, self.desired)
        self.snapshots = Snapshots(trial, self.desired)
        self.operator = Operator(trial, self.desired, self.snapshots, self.invariants)
        self.before_each_run = []
        """Functions that add an event's own faults and triggers, given whether the run is a troubled one."""
        self.meanwhile = []
        """Tasks that such a trigger has started."""
        self.amazon_needs = timedelta()
        """How long this round must wait before all can have landed."""
        self.amazon_is_readable = True
        self._luck = random.Random(self.dice.random())
        self._troubled = False
        trial.injector.watchers += [self.invariants.note_call, self._take_an_order]
        self.feeds.processing_time = self._feed_time
        for status in ("FATAL", "CANCELLED"):
            self.feeds.spoil(status, times=None, when=lambda _: self._troubled and self._luck.random() < 0.1)

    async def play(self, shop_events, seller_events):
        """The first round meets every SKU for the first time. Each later one has one of the seller's events."""
        await migrate(self.trial.runtime.warehouse)
        await self.snapshots.change(everything=True)
        rounds = [[], *([event] for event in seller_events)]
        for event in shop_events:
            self.dice.choice(rounds).append(event)
        for events in rounds:
            await self._round(events)

    async def troubled(self):
        def prepare():
            for add in self.before_each_run:
                add(troubled=True)
            if self.dice.random() < 0.7 and not self.invariants.stopped:
                self.trial.injector.arm(_SUBMITTING, self._overtake, hold=True)

        self.invariants.note_run()
        self._troubled = True
        await self.pace.troubled(prepare)
        self._troubled = False
        while self.meanwhile:
            await self.meanwhile.pop()
        self.invariants.check_history()

    async def calm(self):
        """Run the senders with no fault but an event's own, and return what they complained of."""
        self.invariants.note_run()
        for add in self.before_each_run:
            add(troubled=False)
        complaints = await self.pace.calm()
        self.amazon.faults.clear()
        self.invariants.check_history()
        return complaints

    def messages(self, sku):
        """The text of each message for a SKU that Amazon has looked at."""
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
        dice, snapshots = self.dice, self.snapshots
        running = [event(self, dice.choice(list(self.trial.accounts))) for event in events]
        print(f"{self.trial.clock.now():%d %T} a round of", *(event.__name__ for event in events))
        for event in running:
            await self._advance(event)
        for _ in range(dice.choice(self.pace.troubled_runs)):
            await snapshots.change(dice.sample(list(FIELDS), dice.choice([1, 2])))
            if dice.random() < 0.2:
                await snapshots.record_a_latecomer()
            if dice.random() < 0.3:
                await snapshots.restate(dice.choice(list(self.trial.accounts)), "price")
            await self.troubled()
            await self.pace.wait(timedelta(minutes=dice.choice([1, 15, 60])))
        for event in reversed(running):
            await self._advance(event)
        if dice.random() < 0.5:
            await self.troubled()
        await self.recover()
        for event in running:
            await self._advance(event)
        snapshots.reserved.clear()

    async def recover(self):
        await self.calm()
        self.invariants.check_zeros()
        # Long enough for the slowest feeds to leave Amazon's queue, one after another.
        await self.pace.wait(max(self.amazon_needs, timedelta(hours=2)))
        self.amazon_needs = timedelta()
        await self.operator.answer_holds()
        # Stock that has grown old is never raised, so recovery needs the next export.
        for account in self.trial.accounts:
            await self.snapshots.export_stock(account)
        if await self.calm():
            await self.operator.retry_failed()
            # Amazon's quota may leave some feeds for the next run.
            await self.pace.wait(timedelta(minutes=15))
            assert not (left := await self.calm()), f"calm runs left work undone: {left}"
        self.invariants.check_live()

    async def _advance(self, event):
        # What an event draws depends on real timing, which must not change the rest of the story.
        sequel = self.dice.random()
        await anext(event, None)
        self.dice.seed(sequel)

    async def _overtake(self):
        self.struck["change during a submission"] += 1
        await self.snapshots.change()

    def _feed_time(self, feed):
        self.invariants.note_feed(feed)
        self.struck[f"{feed.kind} feed"] += 1
        return self._luck.choice(self.pace.feed_times if self._troubled else self.pace.feed_times[:1])

    def _take_an_order(self, _operation, account):
        if self._troubled and account and self._luck.random() < _ORDER_CHANCE:
            sku = self._luck.choice(self.snapshots.seeded(account, "inventory")).sku
            self.struck["order during a run"] += self.catalogue.order(account, sku)

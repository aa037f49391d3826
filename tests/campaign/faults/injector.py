"""Injects faults into a run, and counts those that really occurred."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

PULL_CALLS = [
    *["create_report", "get_report", "download", "download", "list_transactions", "*"] * 2,
    *("create_order_report", "get_order_document", "get_inventory_summaries", "list_payouts", "ecb_history"),
]
FEED_CALLS = ["upload", "create_feed", "create_feed", "get_feed", "download", *["patch_listing", "*"] * 3]
_V1_CALLS = ("create_report", "get_report")
_SOURCE_CALLS = {
    "create_order_report": "orders",
    "get_order_report": "orders",
    "get_order_document": "orders",
    "get_inventory_summaries": "FBA stock",
    "list_payouts": "payouts",
    "ecb_history": "exchange rates",
}
_FAULT_NAMES = {
    "throttle": "429",
    "error": "5xx",
    "drop": "dropped connection",
    "lose_answer": "lost answer",
    "truncate": "cut-off answer",
    "corrupt": "damaged download",
}


@dataclass(eq=False)
class Trigger:
    operation: str
    calls_left: int
    action: Callable[[], Awaitable[None]]
    delay: float | None
    """Seconds between the call's arrival and the action, so that it can hit any SQL statement that follows.

    With None, the call is not answered until the action has finished.
    """


class FaultInjector:
    """`hold` runs a coroutine for the sandbox's thread, and blocks until it has ended. A `Simulation` has its own."""

    def __init__(self, amazon, rng, hold=None):
        self.counts = Counter()
        self.call_listeners = []
        self.held_calls = []
        """The operations of the calls that a trigger is keeping unanswered."""
        self.source_calls = dict(_SOURCE_CALLS)
        """By operation, the source that its faults are counted for."""
        self._amazon, self._rng = amazon, rng
        self._loop = asyncio.get_running_loop()
        self._hold = hold or (lambda work: asyncio.run_coroutine_threadsafe(work, self._loop).exception())
        self._action_lock = asyncio.Lock()
        self._triggers, self._fired = [], []
        amazon.faults.on_call = self._on_call

    def add_http_faults(self, operations):
        """Give every call a small chance of each kind of fault, and one operation a burst of a single kind."""
        rng, faults = self._rng, self._amazon.faults
        chance = rng.choice([0.005, 0.02, 0.04])
        for kind in ("throttle", "error", "drop", "lose_answer", "truncate"):
            status = rng.choice([500, 502, 503, 504]) if kind == "error" else None
            faults.add("*", kind, probability=chance, status=status)
        damage = rng.choice(["truncate", "corrupt"])
        for name in ("download", "ecb_history"):
            faults.add(name, damage, probability=0.15)
        operation = rng.choice(operations)
        for name in sorted({operation, f"{operation}_v1" if operation in _V1_CALLS else operation}):
            kind = rng.choice(["throttle", "error", "drop", "lose_answer", "lose_answer"])
            faults.add(
                name, kind, times=rng.randint(1, 6), retry_after=rng.choice([None, timedelta(seconds=1)])
            )

    def add_trigger(self, operations, action, *, blocking=None):
        """Run `action` during one of the next few calls of one of these operations, or just after it."""
        rng = self._rng
        operation = rng.choice(operations)
        blocking = rng.random() < 0.3 if blocking is None else blocking
        calls = rng.randint(1, rng.choice([8, 25])) if operation == "*" else rng.choice([1, 1, 2, 3])
        self._triggers.append(
            Trigger(operation, calls, action, None if blocking else rng.expovariate(1 / 0.02))
        )

    @asynccontextmanager
    async def active(self):
        """At the end of this block, remove all faults and triggers, and wait for the actions that have started."""
        try:
            yield
        finally:
            self._triggers = []
            self._amazon.faults.clear()
            while self._fired:
                await self._fired.pop()

    def count(self):
        """The counts of triggered actions and events, plus the HTTP faults in the sandbox's call log."""
        counts = self.counts.copy()
        for call in self._amazon.calls:
            if call.fault and call.operation in self.source_calls:
                counts[f"fault in {self.source_calls[call.operation]}"] += 1
            if call.fault == "truncate" and call.operation == "download":
                counts["cut-off download"] += 1
            elif call.fault:
                counts[_FAULT_NAMES[call.fault]] += 1
            elif call.status in (401, 403):
                counts["expired link" if call.operation in ("download", "upload") else "expired token"] += 1
        counts["feed ended FATAL or CANCELLED"] = sum(
            feed.status in ("FATAL", "CANCELLED") for feed in self._amazon.sp_api.feeds.all()
        )
        return +counts

    def _on_call(self, operation, account):
        for trigger in list(self._triggers):
            if trigger.operation in ("*", operation.removesuffix("_v1")):
                trigger.calls_left -= 1
                if trigger.calls_left == 0 and trigger.delay is None:
                    self.held_calls.append(operation)
                    self._hold(self._fire(trigger))
                    self.held_calls.remove(operation)
                elif trigger.calls_left == 0:
                    asyncio.run_coroutine_threadsafe(self._fire(trigger), self._loop)
        for listener in self.call_listeners:
            listener(operation, account)

    async def _fire(self, trigger):
        # The sandbox may handle a killed run's last call after the faults have been removed.
        if trigger not in self._triggers:
            return
        self._fired.append(asyncio.current_task())
        await asyncio.sleep(trigger.delay or 0)
        async with self._action_lock:
            await trigger.action()

"""Everything that goes wrong during a run, and a count of what really struck."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

PULL_CALLS = ["create_report", "get_report", "download", "download", "list_transactions", "*"]
FEED_CALLS = ["upload", "create_feed", "create_feed", "get_feed", "download", *["patch_listing", "*"] * 3]
_WIRE = {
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
    """Real seconds after the call arrives, which lands between or inside statements. None holds the call."""


class FaultInjector:
    def __init__(self, amazon, dice):
        self.struck = Counter()
        self.watchers = []
        self._amazon, self._dice = amazon, dice
        self._loop = asyncio.get_running_loop()
        self._turn = asyncio.Lock()
        self._triggers, self._fired = [], []
        amazon.faults.on_call = self._on_call

    def spoil_calls(self, operations):
        """A thin spread of every fault, and a burst of one kind on one operation."""
        dice, faults = self._dice, self._amazon.faults
        chance = dice.choice([0.005, 0.02, 0.04])
        for kind in ("throttle", "error", "drop", "lose_answer", "truncate"):
            status = dice.choice([500, 502, 503, 504]) if kind == "error" else None
            faults.add("*", kind, probability=chance, status=status)
        faults.add("download", dice.choice(["truncate", "corrupt"]), probability=0.15)
        operation = dice.choice(operations)
        for name in {operation, operation.replace("report", "report_v1")}:
            kind = dice.choice(["throttle", "error", "drop", "lose_answer", "lose_answer"])
            faults.add(
                name, kind, times=dice.randint(1, 6), retry_after=dice.choice([None, timedelta(seconds=1)])
            )

    def arm(self, operations, action, *, hold=None):
        """Act at one of the next few calls of one of these operations, or moments after it."""
        dice = self._dice
        operation = dice.choice(operations)
        hold = dice.random() < 0.3 if hold is None else hold
        calls = dice.randint(1, dice.choice([8, 25])) if operation == "*" else dice.choice([1, 1, 2, 3])
        self._triggers.append(Trigger(operation, calls, action, None if hold else dice.expovariate(1 / 0.02)))

    @asynccontextmanager
    async def at_work(self):
        """Faults last to the end of this block."""
        try:
            yield
        finally:
            self._triggers = []
            self._amazon.faults.clear()
            while self._fired:
                await self._fired.pop()

    def count(self):
        """What was done to the runs, and what Amazon's own log shows of the faults on the wire."""
        struck = self.struck.copy()
        for call in self._amazon.calls:
            if call.fault == "truncate" and call.operation == "download":
                struck["cut-off download"] += 1
            elif call.fault:
                struck[_WIRE[call.fault]] += 1
            elif call.status in (401, 403):
                struck["expired link" if call.operation in ("download", "upload") else "expired token"] += 1
        struck["feed ended FATAL or CANCELLED"] = sum(
            feed.status in ("FATAL", "CANCELLED") for feed in self._amazon.sp_api.feeds.all()
        )
        return +struck

    def _on_call(self, operation, account):
        for trigger in list(self._triggers):
            if trigger.operation in ("*", operation.removesuffix("_v1")):
                trigger.calls_left -= 1
                if trigger.calls_left == 0:
                    fired = asyncio.run_coroutine_threadsafe(self._fire(trigger), self._loop)
                    if trigger.delay is None:
                        fired.exception()
        for watcher in self.watchers:
            watcher(operation, account)

    async def _fire(self, trigger):
        # A killed run's last call can still be in the sandbox's thread when the faults have ended.
        if trigger not in self._triggers:
            return
        self._fired.append(asyncio.current_task())
        await asyncio.sleep(trigger.delay or 0)
        async with self._turn:
            await trigger.action()

"""A clock for simulations: time stands still while any task works, and jumps when all of them sleep."""

import asyncio
import gc
import heapq
import inspect
import itertools
from datetime import timedelta

from sellerflow.core.clock import Clock

OURS = ("sellerflow.", "tests.")
PARKING = ("asyncio.locks", "asyncio.tasks", "asyncio.taskgroups", "asyncio.queues", "contextlib")


class JumpingClock(Clock):
    """It moves only when it is told to."""

    def __init__(self, start):
        super().__init__()
        self._now = start
        self._sleepers = []
        self._order = itertools.count()

    def now(self):
        return self._now

    def advance(self, **amount):
        self._now += timedelta(**amount)

    def advance_to(self, moment):
        self._now = max(self._now, moment)

    async def sleep(self, duration):
        alarm = asyncio.get_running_loop().create_future()
        heapq.heappush(self._sleepers, (self._now + duration, next(self._order), alarm))
        await alarm

    def wake_next(self):
        """Jump to the end of the earliest sleep. Returns whether there was one."""
        while self._sleepers and self._sleepers[0][2].done():
            heapq.heappop(self._sleepers)
        if self._sleepers:
            self.advance_to(self._sleepers[0][0])
        return self.wake_due()

    def wake_due(self):
        """End the sleeps whose time has come. Returns whether there were any."""
        count = len(self._sleepers)
        while self._sleepers and self._sleepers[0][0] <= self._now:
            *_, alarm = heapq.heappop(self._sleepers)
            if not alarm.done():
                alarm.set_result(None)
        return len(self._sleepers) < count


class SimClock(JumpingClock):
    """It jumps by itself, on any event loop, so a test may also use real processes, threads and timeouts."""

    _driver = None

    async def sleep(self, duration):
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        await super().sleep(duration)

    async def _drive(self):
        while any(not alarm.done() for *_, alarm in self._sleepers):
            # Twice in a row, because a finished task wakes its parent one turn of the loop later.
            if await self._all_parked() and await self._all_parked():
                self.wake_next()
            else:
                await asyncio.sleep(0.002)
                self.wake_due()
        self._sleepers.clear()

    async def _all_parked(self):
        await asyncio.sleep(0)
        return all(_parked(task) for task in asyncio.all_tasks() if task is not self._driver)


def _parked(task):
    """Whether a task waits for the clock or for another task, as opposed to a socket or a thread."""
    if task._fut_waiter is None or task._fut_waiter.done():
        return False
    ours, awaited = False, task.get_coro()
    while awaited is not None:
        if type(awaited).__name__ in ("async_generator_asend", "async_generator_athrow"):
            awaited = next(held for held in gc.get_referents(awaited) if inspect.isasyncgen(held))
        frame = getattr(awaited, "cr_frame", None) or getattr(awaited, "ag_frame", None)
        if frame is None:
            break
        module = frame.f_globals["__name__"]
        if module == "sellerflow.warehouse.locks":
            return False  # It polls in real time.
        if module.startswith(OURS):
            ours = True
        elif ours and module not in PARKING:
            return False
        awaited = getattr(awaited, "cr_await", None) or getattr(awaited, "ag_await", None)
    return True

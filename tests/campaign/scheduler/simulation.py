"""Runs a coroutine so that nothing but its seed decides what happens."""

import asyncio
import gc
import random
import threading
import time
from contextlib import ExitStack, closing

import pytest

from tests.campaign.scheduler.http_steps import HttpSteps
from tests.campaign.scheduler.loop import SeededLoop
from tests.campaign.scheduler.postgres_steps import PostgresSteps
from tests.campaign.scheduler.redis_steps import RedisSteps
from tests.support.simclock import JumpingClock


class Simulation:
    def __init__(self, seed, start):
        self.clock = JumpingClock(start)
        self._seed, self._loop = seed, SeededLoop(seed, self.clock)
        self.trace = self._loop.trace

    def hold(self, work):
        """For the sandbox's thread: leave the present call unanswered while the loop runs a coroutine."""
        self._http.hold(work)

    def run(self, work):
        loop, thread, real_time = self._loop, threading.get_ident(), time.monotonic
        gc.collect(generation=1)  # The last seed's objects would otherwise become old, and pile up.
        with ExitStack() as stack:
            stack.enter_context(closing(loop))
            patch = stack.enter_context(pytest.MonkeyPatch.context())
            patch.setattr(
                time, "monotonic", lambda: loop.time() if threading.get_ident() == thread else real_time()
            )
            self._http = stack.enter_context(closing(HttpSteps(loop, patch)))
            stack.enter_context(closing(PostgresSteps(loop, patch)))
            stack.enter_context(closing(RedisSteps(loop, patch)))
            stack.callback(random.setstate, random.getstate())
            random.seed(self._seed)
            # The collector closes abandoned async generators, at moments that depend on earlier seeds.
            gc.disable()
            stack.callback(gc.enable)
            stack.callback(self._cancel_tasks)
            return loop.run_until_complete(work)

    def _cancel_tasks(self):
        if tasks := sorted(asyncio.all_tasks(self._loop), key=hash):
            for task in tasks:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(tasks))
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())

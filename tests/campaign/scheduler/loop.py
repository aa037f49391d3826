"""An event loop on which the same seed always gives the same order of events.

The loop never waits for a socket or a thread. A call to the outside world is a *step*: it blocks the loop until it is
done, and its task then sleeps for a time drawn from the seed. Those sleeps decide how the tasks interleave.

There are two times, and neither is real. asyncio's timers and `time.monotonic` read the loop's time, which moves from
timer to timer. The product's `Clock` stands still meanwhile, and jumps when every task is waiting for something long.
So a heartbeat that beats twice a second does not beat through every hour that a run sleeps.
"""

import asyncio
import itertools
import random
import selectors
from concurrent.futures import ThreadPoolExecutor

SHORT_WAIT = 0.25
"""The clock does not jump during a wait of up to this many seconds, such as a step or a poll for a lock."""
_MEAN_STEP, _MEAN_SLOW_STEP, _SLOW_CHANCE = 0.001, 0.03, 0.03
_LONGEST_STANDSTILL = 2 * 3600
"""Seconds of the loop's time without a jump of the clock. It is longer than any of the product's time limits."""


class SeededLoop(asyncio.SelectorEventLoop):
    def __init__(self, seed, clock):
        self._time = self._short_waits_end = self._jumped_at = 0.0
        super().__init__(_Selector(self._idle))
        self._selector.is_sealed = True
        self.trace = []
        """A line for each step."""
        self._clock, self._rng = clock, random.Random(f"steps {seed}")
        self._worker = ThreadPoolExecutor(1)
        numbers = itertools.count(1)
        self.set_task_factory(lambda loop, work, **options: _Task(work, next(numbers), loop=loop, **options))

    def time(self):
        return self._time

    def call_at(self, when, callback, *arguments, **options):
        if when <= self._time + SHORT_WAIT:
            self._short_waits_end = max(self._short_waits_end, when)
        return super().call_at(when, callback, *arguments, **options)

    def note(self, text):
        task = asyncio.current_task(self)
        self.trace.append(f"{self._clock.now():%d %T} {self._time:8.4f} task {task and task.number}: {text}")

    async def step(self, text):
        """Add a step to the trace, and let other tasks go on for the time that it is said to take."""
        self.note(text)
        await asyncio.sleep(self._step_time())

    def run_in_executor(self, executor, work, *arguments):
        outcome, answer = self._worker.submit(work, *arguments), self.create_future()
        error = outcome.exception()
        self.note("thread")

        def deliver():
            if not answer.cancelled():
                answer.set_exception(error) if error else answer.set_result(outcome.result())

        self.call_later(self._step_time(), deliver)
        return answer

    def close(self):
        self._worker.shutdown(wait=False)
        super().close()

    def _step_time(self):
        mean = _MEAN_SLOW_STEP if self._rng.random() < _SLOW_CHANCE else _MEAN_STEP
        return min(self._rng.expovariate(1 / mean), SHORT_WAIT)

    def _idle(self, until_next_timer):
        if self._clock.wake_due():
            return
        if self._time < self._short_waits_end:
            self._time = min(self._time + (until_next_timer or SHORT_WAIT), self._short_waits_end)
        elif self._clock.wake_next():
            self._jumped_at = self._time
        elif until_next_timer is not None and self._time - self._jumped_at < _LONGEST_STANDSTILL:
            self._time += until_next_timer
        else:
            for task in sorted(asyncio.all_tasks(self), key=hash):
                print(task)
            raise RuntimeError("every task waits for another, or for a thread that the loop did not start")


class _Task(asyncio.Task):
    """A set of these has the same order in every run. An ordinary task's hash is its address."""

    def __init__(self, work, number, **options):
        self.number = number
        super().__init__(work, **options)

    def __hash__(self):
        return self.number


class _Selector(selectors.SelectSelector):
    is_sealed = False

    def __init__(self, idle):
        super().__init__()
        self._idle = idle

    def register(self, *arguments):
        if self.is_sealed:
            raise RuntimeError(
                "this socket's calls are not steps. Add its library to tests/campaign/scheduler"
            )
        return super().register(*arguments)

    def select(self, timeout=None):
        if timeout != 0:
            self._idle(timeout)
        return []

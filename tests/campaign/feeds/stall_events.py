"""Events that suspend a process while it holds a lock. Locks time out in real time, so these need real processes."""

import asyncio
import signal
from contextlib import asynccontextmanager
from datetime import timedelta

import psycopg

from tests.support.commands import wait_until

_MAX_DELAY = timedelta(seconds=60)
_LOCK_WAITERS = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'sellerflow.feed_loads'::regclass"


async def stalled_enqueue(scenario, account):
    """Suspend an `enqueue` that holds the account's lock. Locking a table makes it wait at that point."""
    harness, key = scenario.harness, _in_stock(scenario, account)
    added = scenario.desired.want(stock := scenario.snapshots.new_values([key]))
    file = scenario.snapshots.write_stock_file(stock)
    with psycopg.connect(harness.shop.database) as blocker:
        blocker.execute("LOCK sellerflow.feed_loads IN SHARE MODE")
        run = harness.workers.spawn("feeds", "enqueue", "inventory", file, "--account", account)
        async with _resume_afterwards(scenario, run):
            await asyncio.to_thread(wait_until, lambda: harness.shop.query(_LOCK_WAITERS) or not run.alive())
            assert run.alive(), run.process.communicate()
            run.process.send_signal(signal.SIGSTOP)
            blocker.rollback()
            await _sell_out(scenario, key)
    scenario.desired.confirm(added)
    scenario.counts["stalled enqueue"] += 1
    yield
    yield


async def stalled_sender(scenario, account):
    harness, suspended = scenario.harness, asyncio.Event()

    async def suspend():
        run.process.send_signal(signal.SIGSTOP)
        suspended.set()

    await scenario.snapshots.change(everything=True)
    scenario.invariants.note_run()
    async with harness.injector.active():
        harness.injector.add_trigger(["patch_listing", "upload", "create_feed", "*"], suspend, blocking=True)
        run = harness.workers.start("send")
        await asyncio.to_thread(wait_until, lambda: suspended.is_set() or not run.alive())
    async with _resume_afterwards(scenario, run):
        scenario.counts["stalled sender"] += suspended.is_set()
        await _sell_out(scenario, _in_stock(scenario, account))
    yield
    yield


def _in_stock(scenario, account):
    return next(
        key for key in scenario.snapshots.initial_keys(account, "inventory") if scenario.desired.newest(key)
    )


@asynccontextmanager
async def _resume_afterwards(scenario, run):
    try:
        yield
    except BaseException:
        run.kill()
        raise
    run.process.send_signal(signal.SIGCONT)
    await scenario.harness.workers.wait([run])


async def _sell_out(scenario, key):
    stalled_at = scenario.harness.clock.now()
    await scenario.snapshots.want({key: 0})
    await scenario.run_without_faults()
    scenario.invariants.check_zeros()
    landed = [
        write for write in scenario.catalogue.history if (write.account, write.sku) == (key.account, key.sku)
    ]
    took = (
        min(w.applied_at for w in landed if w.values.get("quantity") == 0 and w.applied_at > stalled_at)
        - stalled_at
    )
    assert took <= _MAX_DELAY, f"a stalled process kept a sell-out back for {took}"


EVENTS = [stalled_enqueue, stalled_sender]

"""Events in which a process is suspended while it holds a lock. Locks time out in real time, and so must these."""

import asyncio
import signal
from contextlib import asynccontextmanager
from datetime import timedelta

import psycopg

from tests.support.commands import wait_until

_LIMIT = timedelta(seconds=60)
_WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'sellerflow.feed_loads'::regclass"


async def stalled_enqueue(story, account):
    """A lock on a table stops the command where it holds the account's lock, so that it can be suspended there."""
    trial, key = story.trial, _in_stock(story, account)
    added = story.desired.want(stock := story.snapshots.new_values([key]))
    file = story.snapshots.save(stock)
    with psycopg.connect(trial.shop.database) as blocker:
        blocker.execute("LOCK sellerflow.feed_loads IN SHARE MODE")
        run = trial.workers.spawn("feeds", "enqueue", "inventory", file, "--account", account)
        async with _resumed(story, run):
            await asyncio.to_thread(wait_until, lambda: trial.shop.query(_WAITING) or not run.alive())
            assert run.alive(), run.process.communicate()
            run.process.send_signal(signal.SIGSTOP)
            blocker.rollback()
            await _sell_out(story, key)
    story.desired.confirm(added)
    story.struck["stalled enqueue"] += 1
    yield
    yield


async def stalled_sender(story, account):
    trial, suspended = story.trial, asyncio.Event()

    async def suspend():
        run.process.send_signal(signal.SIGSTOP)
        suspended.set()

    await story.snapshots.change(everything=True)
    story.invariants.note_run()
    async with trial.injector.at_work():
        trial.injector.arm(["patch_listing", "upload", "create_feed", "*"], suspend, hold=True)
        run = trial.workers.start("send")
        await asyncio.to_thread(wait_until, lambda: suspended.is_set() or not run.alive())
    async with _resumed(story, run):
        story.struck["stalled sender"] += suspended.is_set()
        await _sell_out(story, _in_stock(story, account))
    yield
    yield


def _in_stock(story, account):
    return next(key for key in story.snapshots.seeded(account, "inventory") if story.desired.newest(key))


@asynccontextmanager
async def _resumed(story, run):
    try:
        yield
    except BaseException:
        run.kill()
        raise
    run.process.send_signal(signal.SIGCONT)
    await story.trial.workers.wait([run])


async def _sell_out(story, key):
    stalled_at = story.trial.clock.now()
    await story.snapshots.want({key: 0})
    await story.calm()
    story.invariants.check_zeros()
    landed = [
        write for write in story.catalogue.history if (write.account, write.sku) == (key.account, key.sku)
    ]
    took = (
        min(w.applied_at for w in landed if w.values.get("quantity") == 0 and w.applied_at > stalled_at)
        - stalled_at
    )
    assert took <= _LIMIT, f"a stalled process kept a sell-out back for {took}"


EVENTS = [stalled_enqueue, stalled_sender]

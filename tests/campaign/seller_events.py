"""What the seller's files, clocks and people get wrong. Each begins with all sent, in a round of its own."""

import asyncio
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import mkdtemp

import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read
from tests.campaign.desired_state import HELD

CLOCKS_GO_BACK = datetime(2026, 10, 25, 1, tzinfo=UTC)
"""In Berlin, from 03:00 to 02:00."""
_WAYS = ["pg_restore", "psql", "files"]


def _reserve(story, keys):
    """Keep ordinary changes away from keys, and return their values."""
    story.snapshots.reserved.update(keys)
    return {key: story.desired.newest(key) for key in keys}


def _prices(story, account):
    marketplace = story.dice.choice(story.trial.accounts[account])
    return story.snapshots.seeded(account, "price", marketplace)


def _in_stock(story, account):
    return [key for key in story.snapshots.seeded(account, "inventory") if story.desired.newest(key)]


async def half_written_file(story, account):
    """The export is read when it has got to the middle of a number, and is finished during the reading."""
    snapshots, runtime = story.snapshots, story.trial.runtime
    file = snapshots.save(snapshots.on_hand(account) | snapshots.new_values(_in_stock(story, account)))
    whole = file.read_text()
    cut = whole.index("0,", int(len(whole) * story.dice.uniform(0.3, 0.6)))
    file.write_text(whole[:cut])
    snapshot = read(runtime, account, "inventory", file, "now")

    def finish_writing(changes):
        yield next(changes)
        with file.open("a") as rest:
            rest.write(whole[cut:])
        yield from changes

    snapshot.changes = finish_writing(snapshot.changes)
    with pytest.raises(BadInput, match="changed while it was being read"):
        await record(runtime, account, "inventory", snapshot, zero_missing=True, from_file=True)
    story.struck["half-written file"] += 1
    yield
    yield


async def short_file(story, account):
    """Too few are missing for the guard on mass zeros. Either the export broke off, or they are discontinued."""
    snapshots, stock = story.snapshots, story.snapshots.on_hand(account)
    sold_out, *keys = _in_stock(story, account)[-(len(stock) * 3 // 10 + 2) :]
    missing = _reserve(story, keys)
    await story.pace.wait(timedelta(days=story.dice.randint(0, 1)))
    # This zero has passed the guards, and being missing too must not hold it.
    await snapshots.want({sold_out: 0})
    _reserve(story, [sold_out])
    del stock[sold_out]
    added = story.desired.want(dict.fromkeys(missing, 0), HELD)
    file = snapshots.save({key: units for key, units in stock.items() if key not in missing})
    await snapshots.record_file(account, file, zero_missing=True)
    story.desired.confirm(added)
    story.struck["short file"] += 1
    yield
    if story.dice.random() < 0.4:
        for key in missing:
            story.catalogue.set_on_hand(account, key.sku, 0)
        await story.operator.release(list(missing))
    elif story.dice.random() < 0.5:
        await story.operator.discard(missing)
    else:
        await snapshots.export_stock(account)
        story.struck["hold corrected"] += 1
    yield


async def frozen_file(story, account):
    """An export stops, with a date in the future. Orders come, and the next day's run reads it again."""
    snapshots = story.snapshots
    sold_out, *others = story.dice.sample(_in_stock(story, account), 7)
    stock = _reserve(story, others) | {key: story.desired.newest(key) + 9 for key in others[:3]}
    snapshots.reserved.add(sold_out)
    story.catalogue.set_on_hand(account, sold_out.sku, 0)
    added = story.desired.want({sold_out: 0})
    file = snapshots.save(stock | {sold_out: 0}, ahead=timedelta(days=story.dice.choice([1, 400])))
    await snapshots.record_file(account, file, zero_missing=False)
    story.desired.confirm(added)
    await story.calm()
    for key in others:
        story.catalogue.order(account, key.sku, 3)
    left = {key: story.invariants.live(key) for key in others}
    await story.pace.wait(timedelta(hours=25))
    await snapshots.record_file(account, file, zero_missing=False)
    story.struck["frozen file dated in the future"] += 1
    yield
    await story.calm()
    raised = {key: live for key in others if (live := story.invariants.live(key)) > left[key]}
    assert not raised, f"a frozen file put sold units back on sale: {raised}"
    yield


async def repeated_hour(story, _account):
    """Snapshots carry local times, and that of 02:10 is newer than that of 02:50."""
    clock, snapshots = story.trial.clock, story.snapshots
    snapshots.local_times = True
    assert clock.now() < CLOCKS_GO_BACK - timedelta(minutes=10)
    for minutes in (-10, 10):
        clock.advance_to(CLOCKS_GO_BACK + timedelta(minutes=minutes))
        await snapshots.change(["inventory", "price"], everything=True)
        if story.dice.random() < 0.5:
            await story.troubled()
    story.struck["repeated hour"] += 1
    yield
    yield


async def mass_price_move(story, account):
    """Each price alone would pass. All of the move was meant, or half of it, or none."""
    earlier = _reserve(story, keys := _prices(story, account))
    await story.snapshots.want(story.snapshots.prices_times(keys, story.dice.choice(["0.55", "1.6"])), HELD)
    story.struck["mass price move"] += 1
    yield
    meant = story.dice.choice([0, len(keys) // 2, len(keys)])
    if keys[:meant]:
        await story.operator.release(keys[:meant])
        await story.snapshots.restate(account, "price")
    if keys[meant:]:
        story.operator.expect_hold({key: earlier[key] for key in keys[meant:]})
    yield


async def creeping_prices(story, account):
    """Two steps pass, and the third takes a few prices past the factor within a week."""
    snapshots, factor = story.snapshots, story.dice.choice(["0.75", "1.33"])
    _reserve(story, keys := story.dice.sample(_prices(story, account), 3))
    await snapshots.want(snapshots.prices_times(keys, factor))
    await story.troubled()
    await snapshots.want(second := snapshots.prices_times(keys, factor))
    await story.recover()
    await snapshots.want(snapshots.prices_times(keys, factor), HELD)
    story.struck["creeping prices"] += 1
    yield
    if story.dice.random() < 0.5:
        await story.operator.release(keys)
    else:
        story.operator.expect_hold(second)
    yield


async def undone_prices(story, account):
    """A wrong file that no guard holds is taken back, however much of it has left."""
    earlier, before = _reserve(story, keys := _prices(story, account)), story.trial.tick()
    await story.snapshots.want(story.snapshots.prices_times(keys, story.dice.choice(["0.9", "1.1"])))
    await story.snapshots.want({(sold_out := _in_stock(story, account)[0]): 0})
    _reserve(story, [sold_out])
    yield
    await story.operator.undo(earlier, to=story.dice.choice(["", before.isoformat()]))
    await story.operator.try_to_undo_a_sellout(sold_out)
    yield


async def discarded_prices(story, account):
    earlier = _reserve(story, keys := _prices(story, account))
    await story.operator.pause(account)
    await story.snapshots.want(story.snapshots.new_values(keys))
    await story.troubled()
    await story.operator.discard(earlier)
    await story.operator.resume(account)
    story.struck["pause"] += 1
    yield
    yield


async def marketplace_leaves(story, _account):
    """It leaves with unsent and held prices, exports go on naming it, and it returns."""
    trial, snapshots = story.trial, story.snapshots
    account, stores = max(trial.accounts.items(), key=lambda pair: len(pair[1]))
    if len(stores) == 1:
        yield
        yield
        return
    earlier = _reserve(story, keys := snapshots.seeded(account, "price", stores[-1]))
    await snapshots.want(snapshots.new_values(keys[1:]))
    await snapshots.want(snapshots.prices_times(keys[:1], "0.1"), HELD)
    skipped = snapshots.new_values(keys[1:])
    trial.configure(accounts={account: {"marketplaces": stores[:-1]}})
    story.desired.confirm(story.desired.want(earlier))
    staying = snapshots.new_values(snapshots.seeded(account, "price", stores[0])[:3])
    added = story.desired.want(staying)
    await snapshots.record_rows(staying | skipped)
    story.desired.confirm(added)
    yield
    trial.configure(accounts={account: {"marketplaces": stores}})
    await story.calm()
    if story.dice.random() < 0.5:
        # These are first prices again. Two snapshots share the move, and Amazon has not been read for either.
        await snapshots.want(snapshots.prices_times(keys, "0.55"), HELD)
        await snapshots.want(snapshots.new_values(keys[::2]), HELD)
        await story.troubled()
        story.struck["mass price move"] += 1
    await snapshots.want(earlier)
    story.struck["marketplace that left and returned"] += 1
    yield


async def restored_database(story, account):
    """The backup has unsent work, zeros included. Newer values go out, and then the backup is put back."""
    way = story.dice.choice(_WAYS)
    await story.snapshots.change(everything=True)
    if story.dice.random() < 0.3:
        await story.troubled()
    backup = await _back_up(story, way)
    await story.snapshots.change(everything=True)
    yield
    if paused := story.dice.random() < 0.4:
        await story.operator.pause(account)
    await _restore(story, way, backup)
    for each in story.trial.accounts:
        await story.snapshots.export_stock(each)
        await story.snapshots.restate(each, "price")
        await story.snapshots.restate(each, "listing")
    if paused:
        await story.calm()
        await story.operator.resume(account)
        story.struck["restore during a pause"] += 1
    yield


async def confirmed_backup(story, account):
    """The operator passes the backup's unsent work. The backup also has a zero that Amazon no longer has."""
    snapshots, way = story.snapshots, story.dice.choice(_WAYS)
    _reserve(story, [key := _in_stock(story, account)[0]])
    await snapshots.want({key: 0})
    await story.calm()
    await snapshots.change()
    backup = await _back_up(story, way)
    await snapshots.want(snapshots.new_values([key]))
    await story.calm()
    await _restore(story, way, backup)
    for each in story.trial.accounts:
        await story.operator.confirm_backup(each)
    await snapshots.want({key: 0})
    yield
    for each in story.trial.accounts:
        await snapshots.restate(each, "price")
    yield


async def _back_up(story, way):
    trial = story.trial
    backup = Path(mkdtemp(dir=trial.folder), "backup")
    await asyncio.to_thread(trial.servers.back_up, trial.shop.database, way, backup)
    return backup


async def _restore(story, way, backup):
    trial, stopped = story.trial, story.invariants.stopped
    await asyncio.to_thread(trial.servers.restore, trial.shop.database, way, backup)
    story.struck.update(["restore", f"restore, by {way}"])
    paused = stopped.copy()
    stopped |= dict.fromkeys(trial.accounts, "after a restore, unconfirmed")
    await (story.troubled() if story.dice.random() < 0.3 else story.calm())
    stopped.clear()
    stopped |= paused


IN_REAL_TIME = [
    *(half_written_file, short_file, mass_price_move, creeping_prices, undone_prices, discarded_prices),
    *(marketplace_leaves, restored_database, confirmed_backup),
]
ON_THE_INJECTED_CLOCK = [*IN_REAL_TIME, frozen_file, repeated_hour, restored_database]

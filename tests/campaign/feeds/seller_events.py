"""Events in which the seller's files, clocks or staff go wrong. Each has a round of its own, after all was sent."""

import asyncio
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import mkdtemp

import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from tests.campaign.feeds.desired_state import HELD

CLOCKS_GO_BACK = datetime(2026, 10, 25, 1, tzinfo=UTC)
"""The moment at which Berlin's clocks go back from 03:00 to 02:00."""
_RESTORE_METHODS = ["pg_restore", "psql", "files"]


def _reserve(scenario, keys):
    """Stop ordinary changes from touching these keys, and return their current values."""
    scenario.snapshots.reserved.update(keys)
    return {key: scenario.desired.newest(key) for key in keys}


def _prices(scenario, account):
    marketplace = scenario.rng.choice(scenario.harness.accounts[account])
    return scenario.snapshots.initial_keys(account, "price", marketplace)


def _in_stock(scenario, account):
    return [
        key for key in scenario.snapshots.initial_keys(account, "inventory") if scenario.desired.newest(key)
    ]


async def half_written_file(scenario, account):
    """The product starts reading an export that breaks off inside a number. The rest is written while it reads."""
    snapshots, runtime = scenario.snapshots, scenario.harness.runtime
    file = snapshots.write_stock_file(
        snapshots.on_hand(account) | snapshots.new_values(_in_stock(scenario, account))
    )
    whole = file.read_text()
    cut = whole.index("0,", int(len(whole) * scenario.rng.uniform(0.3, 0.6)))
    file.write_text(whole[:cut])
    snapshot = read_input(runtime, account, "inventory", file, "now")

    def finish_writing(changes):
        yield next(changes)
        with file.open("a") as rest:
            rest.write(whole[cut:])
        yield from changes

    snapshot.changes = finish_writing(snapshot.changes)
    with pytest.raises(BadInput, match="changed while it was being read"):
        await record(runtime, account, "inventory", snapshot, zero_missing=True)
    scenario.counts["half-written file"] += 1
    yield
    yield


async def short_file(scenario, account):
    """An export lacks some SKUs, too few for the guard on mass zeros. It broke off, or they were discontinued."""
    snapshots, stock = scenario.snapshots, scenario.snapshots.on_hand(account)
    sold_out, *keys = _in_stock(scenario, account)[-(len(stock) * 3 // 10 + 2) :]
    missing = _reserve(scenario, keys)
    await scenario.driver.wait(timedelta(days=scenario.rng.randint(0, 1)))
    # This zero has already passed the guards. It must not be held because its SKU is missing from the file too.
    await snapshots.want({sold_out: 0})
    _reserve(scenario, [sold_out])
    del stock[sold_out]
    added = scenario.desired.want(dict.fromkeys(missing, 0), HELD)
    file = snapshots.write_stock_file({key: units for key, units in stock.items() if key not in missing})
    await snapshots.record_file(account, file, zero_missing=True)
    scenario.desired.confirm(added)
    scenario.counts["short file"] += 1
    yield
    if scenario.rng.random() < 0.4:
        for key in missing:
            scenario.catalogue.set_on_hand(account, key.sku, 0)
        await scenario.operator.release(list(missing))
    elif scenario.rng.random() < 0.5:
        await scenario.operator.discard(missing)
    else:
        await snapshots.export_stock(account)
        scenario.counts["hold corrected"] += 1
    yield


async def frozen_file(scenario, account):
    """An export stops updating, and its file is dated in the future. Units sell, and the next day it is read again."""
    snapshots = scenario.snapshots
    sold_out, *others = scenario.rng.sample(_in_stock(scenario, account), 7)
    stock = _reserve(scenario, others) | {key: scenario.desired.newest(key) + 9 for key in others[:3]}
    snapshots.reserved.add(sold_out)
    scenario.catalogue.set_on_hand(account, sold_out.sku, 0)
    added = scenario.desired.want({sold_out: 0})
    file = snapshots.write_stock_file(
        stock | {sold_out: 0}, ahead=timedelta(days=scenario.rng.choice([1, 400]))
    )
    await snapshots.record_file(account, file, zero_missing=False)
    scenario.desired.confirm(added)
    await scenario.run_without_faults()
    for key in others:
        scenario.catalogue.order(account, key.sku, 3)
    left = {key: scenario.invariants.live(key) for key in others}
    await scenario.driver.wait(timedelta(hours=25))
    await snapshots.record_file(account, file, zero_missing=False)
    scenario.counts["frozen file dated in the future"] += 1
    yield
    await scenario.run_without_faults()
    raised = {key: live for key in others if (live := scenario.invariants.live(key)) > left[key]}
    assert not raised, f"a frozen file put sold units back on sale: {raised}"
    yield


async def repeated_hour(scenario, _account):
    """Snapshots carry local times while the clocks go back, so the one of 02:10 is newer than the one of 02:50."""
    clock, snapshots = scenario.harness.clock, scenario.snapshots
    snapshots.local_times = True
    assert clock.now() < CLOCKS_GO_BACK - timedelta(minutes=10)
    for minutes in (-10, 10):
        clock.advance_to(CLOCKS_GO_BACK + timedelta(minutes=minutes))
        await snapshots.change(["inventory", "price"], everything=True)
        if scenario.rng.random() < 0.5:
            await scenario.run_with_faults()
    scenario.counts["repeated hour"] += 1
    yield
    yield


async def mass_price_move(scenario, account):
    """All prices move, each by too little to be held alone. The seller meant all of them, half or none."""
    earlier = _reserve(scenario, keys := _prices(scenario, account))
    await scenario.snapshots.want(
        scenario.snapshots.prices_times(keys, scenario.rng.choice(["0.55", "1.6"])), HELD
    )
    scenario.counts["mass price move"] += 1
    yield
    meant = scenario.rng.choice([0, len(keys) // 2, len(keys)])
    if keys[:meant]:
        await scenario.operator.release(keys[:meant])
        await scenario.snapshots.record_again(account, "price")
    if keys[meant:]:
        scenario.operator.expect_hold({key: earlier[key] for key in keys[meant:]})
    yield


async def creeping_prices(scenario, account):
    """A few prices move in three small steps. Two pass, and the third exceeds `hold_price_factor` within a week."""
    snapshots, factor = scenario.snapshots, scenario.rng.choice(["0.75", "1.33"])
    _reserve(scenario, keys := scenario.rng.sample(_prices(scenario, account), 3))
    await snapshots.want(snapshots.prices_times(keys, factor))
    await scenario.run_with_faults()
    await snapshots.want(second := snapshots.prices_times(keys, factor))
    await scenario.recover()
    await snapshots.want(snapshots.prices_times(keys, factor), HELD)
    scenario.counts["creeping prices"] += 1
    yield
    if scenario.rng.random() < 0.5:
        await scenario.operator.release(keys)
    else:
        scenario.operator.expect_hold(second)
    yield


async def undone_prices(scenario, account):
    """The operator undoes wrong prices that no guard held, however many of them have been sent."""
    earlier, before = _reserve(scenario, keys := _prices(scenario, account)), scenario.harness.tick()
    await scenario.snapshots.want(scenario.snapshots.prices_times(keys, scenario.rng.choice(["0.9", "1.1"])))
    await scenario.snapshots.want({(sold_out := _in_stock(scenario, account)[0]): 0})
    _reserve(scenario, [sold_out])
    yield
    await scenario.operator.undo(earlier, to=scenario.rng.choice(["", before.isoformat()]))
    await scenario.operator.try_to_undo_a_sellout(sold_out)
    yield


async def discarded_prices(scenario, account):
    earlier = _reserve(scenario, keys := _prices(scenario, account))
    await scenario.operator.pause(account)
    await scenario.snapshots.want(scenario.snapshots.new_values(keys))
    await scenario.run_with_faults()
    await scenario.operator.discard(earlier)
    await scenario.operator.resume(account)
    scenario.counts["pause"] += 1
    yield
    yield


async def marketplace_leaves(scenario, _account):
    """A marketplace with unsent and held prices is removed from the settings, stays in the exports, and returns."""
    harness, snapshots = scenario.harness, scenario.snapshots
    account, stores = max(harness.accounts.items(), key=lambda pair: len(pair[1]))
    if len(stores) == 1:
        yield
        yield
        return
    earlier = _reserve(scenario, keys := snapshots.initial_keys(account, "price", stores[-1]))
    await snapshots.want(snapshots.new_values(keys[1:]))
    await snapshots.want(snapshots.prices_times(keys[:1], "0.1"), HELD)
    skipped = snapshots.new_values(keys[1:])
    harness.configure(accounts={account: {"marketplaces": stores[:-1]}})
    scenario.desired.confirm(scenario.desired.want(earlier))
    staying = snapshots.new_values(snapshots.initial_keys(account, "price", stores[0])[:3])
    added = scenario.desired.want(staying)
    await snapshots.record_rows(staying | skipped)
    scenario.desired.confirm(added)
    yield
    harness.configure(accounts={account: {"marketplaces": stores}})
    await scenario.run_without_faults()
    if scenario.rng.random() < 0.5:
        # The product treats these as first prices again, and has not read Amazon's. The mass move spans two snapshots.
        await snapshots.want(snapshots.prices_times(keys, "0.55"), HELD)
        await snapshots.want(snapshots.new_values(keys[::2]), HELD)
        await scenario.run_with_faults()
        scenario.counts["mass price move"] += 1
    await snapshots.want(earlier)
    scenario.counts["marketplace that left and returned"] += 1
    yield


async def restored_database(scenario, account):
    """A backup is taken with unsent changes, zeros included. Newer values are sent, and then it is restored."""
    method = scenario.rng.choice(_RESTORE_METHODS)
    await scenario.snapshots.change(everything=True)
    if scenario.rng.random() < 0.3:
        await scenario.run_with_faults()
    backup = await _back_up(scenario, method)
    await scenario.snapshots.change(everything=True)
    yield
    if paused := scenario.rng.random() < 0.4:
        await scenario.operator.pause(account)
    await _restore(scenario, method, backup)
    for each in scenario.harness.accounts:
        await scenario.snapshots.export_stock(each)
        await scenario.snapshots.record_again(each, "price")
        await scenario.snapshots.record_again(each, "listing")
    if paused:
        await scenario.run_without_faults()
        await scenario.operator.resume(account)
        scenario.counts["restore during a pause"] += 1
    yield


async def confirmed_backup(scenario, account):
    """The operator releases a restored backup's unsent changes. It also has a zero that was since raised on Amazon."""
    snapshots, method = scenario.snapshots, scenario.rng.choice(_RESTORE_METHODS)
    _reserve(scenario, [key := _in_stock(scenario, account)[0]])
    await snapshots.want({key: 0})
    await scenario.run_without_faults()
    await snapshots.change()
    backup = await _back_up(scenario, method)
    await snapshots.want(snapshots.new_values([key]))
    await scenario.run_without_faults()
    await _restore(scenario, method, backup)
    for each in scenario.harness.accounts:
        await scenario.operator.confirm_backup(each)
    await snapshots.want({key: 0})
    yield
    for each in scenario.harness.accounts:
        await snapshots.record_again(each, "price")
    yield


async def _back_up(scenario, method):
    harness = scenario.harness
    backup = Path(mkdtemp(dir=harness.folder), "backup")
    await asyncio.to_thread(harness.servers.back_up, harness.shop.database, method, backup)
    return backup


async def _restore(scenario, method, backup):
    harness, stopped = scenario.harness, scenario.invariants.stopped
    await asyncio.to_thread(harness.servers.restore, harness.shop.database, method, backup)
    scenario.counts.update(["restore", f"restore, by {method}"])
    paused = stopped.copy()
    stopped |= dict.fromkeys(harness.accounts, "after a restore, unconfirmed")
    await (scenario.run_with_faults() if scenario.rng.random() < 0.3 else scenario.run_without_faults())
    stopped.clear()
    stopped |= paused


IN_REAL_TIME = [
    *(half_written_file, short_file, mass_price_move, creeping_prices, undone_prices, discarded_prices),
    *(marketplace_leaves, restored_database, confirmed_backup),
]
ON_THE_INJECTED_CLOCK = [*IN_REAL_TIME, frozen_file, repeated_hour, restored_database]

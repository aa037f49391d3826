"""Events at Amazon and in the shop's database. Any number of them can happen in the same round."""

import asyncio
from datetime import timedelta
from decimal import Decimal

from sellerflow.sandbox import Issue
from tests.campaign.feeds.desired_state import FBA_ONLY, HELD, UNLISTED, Key

_PRICE = Decimal("30.00")


def _keys(scenario, account, name):
    """The stock and price keys of a SKU that is new to the product."""
    sku, marketplace = scenario.snapshots.new_sku(name), scenario.harness.accounts[account][0]
    return Key(account, "inventory", "", sku), Key(account, "price", marketplace, sku)


def _add_listing(scenario, account, name, **fields):
    stock, price = _keys(scenario, account, name)
    scenario.catalogue.add_listing(account, stock.sku, **{"quantity": 50, "price": _PRICE} | fields)
    return stock, price


def _listing(scenario, price):
    return scenario.catalogue.listing(price.account, price.sku, price.marketplace)


async def _change(scenario, *keys):
    """Give keys a new value, and include them in ordinary changes from here on."""
    for key in keys:
        await scenario.snapshots.want(scenario.snapshots.new_values([key]))
    scenario.snapshots.changeable += keys


async def _mistype_price(scenario, price, factor):
    await scenario.snapshots.want(scenario.snapshots.prices_times([price], factor), HELD)
    scenario.operator.expect_hold({price: _PRICE})


async def refused_field(scenario, account):
    stock, _ = _add_listing(scenario, account, "SLOW")
    scenario.snapshots.other_fields[stock] = {"lead_time_days": 45}
    await _change(scenario, stock)
    yield
    await scenario.snapshots.want({stock: 0})
    yield
    scenario.counts["refused field"] += sum("days': 45" in text for text in scenario.messages(stock.sku))


async def cleared_field(scenario, account):
    restock = scenario.harness.clock.now().date() + timedelta(days=90)
    stock, price = _add_listing(scenario, account, "CLEAR", lead_time_days=5, restock_date=restock)
    scenario.snapshots.other_fields[stock] = {"lead_time_days": "clear"}
    await _change(scenario, stock)
    yield
    await scenario.snapshots.want({stock: 0})
    yield
    live = _listing(scenario, price)
    assert (live.lead_time_days, live.restock_date) == (None, restock), (
        f"not only one field was cleared: {live}"
    )
    scenario.counts["cleared field"] += 1


async def fba_channels(scenario, account):
    both, _ = _add_listing(scenario, account, "BOTH", fba=True)
    only, price = _add_listing(scenario, account, "FBA", fba=True, quantity=None)
    moved, _ = _add_listing(scenario, account, "MOVED", fba=True, quantity=None)
    await scenario.snapshots.want({only: 7, moved: 7}, FBA_ONLY)
    await _change(scenario, both, price)
    yield
    await scenario.snapshots.want({both: 0})
    # The product learns that a SKU has gained merchant-fulfilled stock only by reading it from Amazon.
    if scenario.amazon_is_readable:
        scenario.catalogue.add_listing(account, moved.sku, quantity=7)
        await scenario.snapshots.want({moved: 0})
        scenario.counts["SKU that left FBA"] += 1
    yield
    scenario.counts.update(["SKU with DEFAULT and FBA", "SKU with FBA only"])


async def internal_error(scenario, account):
    stock, price = _add_listing(scenario, account, "ERROR")
    scenario.catalogue.fail_internally(stock.sku, times := scenario.rng.randint(1, 4))
    await scenario.snapshots.want({stock: 0})
    await _change(scenario, price)
    yield
    yield
    scenario.counts["code 4000000"] += min(times, len(scenario.messages(stock.sku)))


async def issue_without_code(scenario, account):
    stock, price = _add_listing(scenario, account, "NOCODE")

    def reject(_marketplace, message):
        if message["sku"] != stock.sku:
            return None
        scenario.counts["issue with no code"] += 1
        if "minimum_seller_allowed_price" in str(message):
            return Issue(None, "This listing cannot have a minimum price.")
        return Issue(None, "This listing has no main image.", "WARNING")

    scenario.catalogue.reject = reject
    scenario.snapshots.other_fields[price] = {"min_price": "1.00"}
    await _change(scenario, stock, price)
    yield
    yield


async def ended_sale(scenario, account):
    _, price = _add_listing(scenario, account, "SALE")
    today = scenario.harness.clock.now().date()
    scenario.snapshots.other_fields[price] = {
        "sale_price": "27.00",
        "sale_start": str(today - timedelta(days=9)),
        "sale_end": str(today - timedelta(days=2)),
    }
    await _change(scenario, price)
    yield
    yield
    sent = scenario.messages(price.sku)
    assert not any("end_at" in text for text in sent), f"a sale that had ended went out: {sent}"
    scenario.counts["ended sale"] += 1


async def other_audience(scenario, account):
    """If the guard compared with the Amazon Haul price, it would hold the harmless price and pass the mistyped one."""
    (_, harmless), (_, mistyped) = (
        _add_listing(scenario, account, "HAUL", haul_price=_PRICE / 10) for _ in range(2)
    )
    await _change(scenario, harmless)
    await _mistype_price(scenario, mistyped, "0.1")
    yield
    yield
    scenario.counts["offer for another audience"] += 1


async def listed_later(scenario, account):
    stock, price = _keys(scenario, account, "NEW")
    await scenario.snapshots.want({stock: 7}, UNLISTED)
    await scenario.snapshots.want({price: _PRICE + 1}, UNLISTED)
    yield
    scenario.desired.allow([stock, price])
    scenario.catalogue.add_listing(account, stock.sku, price=_PRICE)
    yield
    scenario.counts["SKU listed later"] += 1


async def unreadable_amazon(scenario, account):
    stock, price = _add_listing(scenario, account, "UNREAD")
    status, faults = scenario.rng.choice([403, 500, 503]), []

    def refuse_readings(with_faults):
        for operation in ("search_listings", "get_listing"):
            faults.append(scenario.amazon.faults.add(operation, "error", account=account, status=status))

    scenario.before_each_run.append(refuse_readings)
    scenario.amazon_is_readable = False
    await scenario.snapshots.want({stock: 0})
    await _mistype_price(scenario, price, "0.01")
    yield
    await scenario.run_without_faults()
    scenario.invariants.check_zeros()
    scenario.before_each_run.remove(refuse_readings)
    scenario.amazon_is_readable = True
    scenario.counts["reading refused"] += sum(fault.hits for fault in faults)
    yield


async def stuck_feed(scenario, account):
    status = scenario.rng.choice(["IN_QUEUE", "IN_PROGRESS"])
    fault = scenario.feeds.add_fault(status, when=lambda feed: feed.account == account)
    await scenario.snapshots.change(["listing"])
    yield
    if not fault.hits:
        await scenario.snapshots.change(["listing"])
        await scenario.run_without_faults()
    scenario.feeds.feed_faults.remove(fault)
    scenario.min_recovery_wait = scenario.harness.runtime.settings.feeds.feed_timeout
    yield
    scenario.counts["feed never finished"] += fault.hits
    for feed in scenario.feeds.all(account):
        if feed.status in ("IN_QUEUE", "IN_PROGRESS"):
            scenario.feeds.unstick(feed)


async def publication(scenario, _account):
    scenario.harness.publish_all_tables()
    yield
    yield


async def pause(scenario, account):
    """The operator pauses sending during a run. If no trigger fires, the pause comes before the next run."""
    operator, pause_tasks = scenario.operator, []

    async def pause_now():
        if pause_tasks:
            return
        scenario.counts["pause during a run"] += scenario.harness.is_running()
        pause_tasks.append(asyncio.create_task(operator.pause(account)))
        scenario.background_tasks += pause_tasks
        await asyncio.sleep(0.02)

    def add_triggers(with_faults):
        if with_faults and not pause_tasks:
            for operations in (["*"], ["patch_listing", "upload", "create_feed"]):
                scenario.harness.injector.add_trigger(operations, pause_now, blocking=True)

    scenario.before_each_run.append(add_triggers)
    await scenario.snapshots.change(everything=True)
    yield
    scenario.before_each_run.remove(add_triggers)
    if not pause_tasks:
        await operator.pause(account)
    await scenario.snapshots.change()
    await scenario.run_without_faults()
    await operator.resume(account)
    scenario.counts["pause"] += 1
    yield


IN_REAL_TIME = [
    *(refused_field, cleared_field, fba_channels, internal_error, issue_without_code, ended_sale),
    *(other_audience, listed_later, unreadable_amazon, publication, pause),
]
ON_THE_INJECTED_CLOCK = [*IN_REAL_TIME, stuck_feed, pause, pause]

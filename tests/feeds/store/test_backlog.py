"""A sender scans a large queue a fixed number of times, and what it remembers never sends a wrong value."""

import pytest

from sellerflow.feeds.controls.unsent import release
from sellerflow.feeds.model import messages, pacing
from sellerflow.feeds.readback import first_readings
from sellerflow.feeds.send import submit
from sellerflow.feeds.store import backlog, guards
from sellerflow.feeds.store.queue import Queue
from sellerflow.sandbox.sp_api.messages import Issue

PIECE = 5


@pytest.fixture(autouse=True)
def small_pieces(merchant, monkeypatch):
    """Readings and feeds hold five SKUs, so that a hundred are a large catalogue."""
    for module in (backlog, first_readings, pacing):
        monkeypatch.setattr(module, "SKUS_PER_READING", PIECE)
    for module in (backlog, messages):
        monkeypatch.setattr(module, "MAX_MESSAGES", PIECE)
    merchant.amazon.sp_api.quotas.lift()
    merchant.set(read_first=True, quota_limit=0, max_in_flight=100, max_wait="1h")
    merchant.catalogue.size = 100
    merchant.skus = sorted(merchant.catalogue.skus("eu"))


def after_call(monkeypatch, module, name, number, action):
    """Run `action` once, when a function has been called so many times."""
    original, calls = getattr(module, name), []

    async def counted(*arguments, **options):
        result = await original(*arguments, **options)
        calls.append(name)
        if len(calls) == number:
            await action()
        return result

    monkeypatch.setattr(module, name, counted)
    return calls


async def test_twenty_readings_and_twenty_feeds_take_ten_scans_each_and_one_check(merchant, monkeypatch):
    wanted = await merchant.reprice("1.01")
    scans = after_call(monkeypatch, Queue, "pending_work", 0, None)
    checks = after_call(monkeypatch, guards, "check", 0, None)
    before_last_feed = []

    async def note_scans():
        before_last_feed.extend(scans)

    after_call(monkeypatch, submit, "create_feed", 20, note_scans)
    await merchant.send()
    assert merchant.live_prices() == wanted and len(checks) == 1
    assert [len(feed.messages) for feed in merchant.feeds.all()] == [PIECE] * 20
    assert 20 <= len(before_last_feed) <= 21


async def test_a_sell_out_that_is_recorded_during_a_long_reading_goes_next(merchant, monkeypatch):
    merchant.set(patch_below=1)
    await merchant.reprice("1.01")
    after_call(monkeypatch, first_readings, "read", 1, lambda: merchant.stock({merchant.sku: 0}))
    after_call(monkeypatch, first_readings, "read", 3, merchant.pause)
    await merchant.send()
    assert merchant.quantity() == 0


async def test_a_price_that_changes_or_is_discarded_between_two_feeds_is_not_sent_as_it_was(
    merchant, monkeypatch
):
    merchant.set(read_first=False)
    merchant.skus = merchant.skus[:60]
    before = merchant.live_prices()
    wanted = await merchant.reprice("1.01")
    discarded, changed = merchant.skus[PIECE + 1], merchant.skus[3 * PIECE + 1]
    after_call(monkeypatch, submit, "create_feed", 1, lambda: merchant.discard(skus=[discarded]))
    after_call(monkeypatch, submit, "create_feed", 3, lambda: merchant.prices(7, skus=[changed]))
    await merchant.send()
    assert merchant.live_prices() == wanted | {(discarded, "DE"): before[discarded, "DE"], (changed, "DE"): 7}
    assert merchant.applied("price", changed) == [7]


async def test_a_mass_move_is_judged_whole_however_many_readings_it_takes(merchant):
    await merchant.reprice("1.3")
    assert (await merchant.send()).held == 100 and not merchant.writes()


@pytest.mark.parametrize("cause", ["release", "audit"])
async def test_a_zero_that_must_go_again_during_a_long_reading_goes_next(merchant, monkeypatch, cause):
    merchant.set(patch_below=2)
    if cause == "release":
        merchant.catalogue.reject = lambda *_: Issue("90220", "Not now")
    await merchant.stock({merchant.sku: 0})
    await merchant.send()
    merchant.catalogue.reject = None
    merchant.catalogue.add_listing("eu", merchant.sku, quantity=4)
    merchant.clock.advance(minutes=1)
    if cause == "audit":
        await merchant.stock({merchant.sku: 0})
    await merchant.reprice("1.01")
    actions = {"release": lambda: release(merchant.runtime, rejected=True), "audit": merchant.audit}
    after_call(monkeypatch, first_readings, "read", 1, actions[cause])
    after_call(monkeypatch, first_readings, "read", 2, merchant.pause)
    await merchant.send()
    assert merchant.quantity() == 0

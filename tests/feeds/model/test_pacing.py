from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from sellerflow.feeds.model.pacing import (
    NEVER,
    PendingBatch,
    PendingRead,
    bucket_full_after_feed,
    by_priority,
    next_quota_slot,
    next_step,
)
from sellerflow.settings.feeds import FeedSettings
from tests.support.merchant import EUROPE

START = datetime(2026, 11, 2, tzinfo=UTC)
KINDS = ("inventory", "price", "listing")


def test_failing_work_goes_last_unless_it_is_a_sell_out_and_alone_does_not_prolong_a_run():
    zeros, prices = (
        PendingBatch("inventory", "DE", 1, START, sellouts=True),
        PendingBatch("price", "DE", 1, START),
    )
    reading = PendingRead("price", "FR", to_read=1, sellouts_to_read=0)

    def step(batches, failing, past_max_wait=False):
        names = {each.name for each in failing}
        rest = {
            "now": START,
            "feed_at": START,
            "retry_at": {},
            "unanswered": False,
            "settings": FeedSettings(),
        }
        return next_step(batches, [reading], failing=names, past_max_wait=past_max_wait, **rest)

    assert step([prices], []) == reading
    assert step([prices], [reading]) == step([prices], [reading], past_max_wait=True) == prices
    assert step([prices, zeros], [zeros]) == step([prices, zeros], [zeros], past_max_wait=True) == zeros
    assert step([prices], [prices, reading]) == reading
    assert step([prices], [prices, reading], past_max_wait=True) == NEVER


def test_overdue_work_goes_first_and_then_stock_prices_and_listings():
    ages = {("listing", "SE"): 61, ("price", "PL"): 90, ("listing", "DE"): 59, ("price", "FR"): 5}
    ages |= {("price", "IT"): 30, ("inventory", "GB"): 1}
    batches = [
        PendingBatch(kind, code, 1, START - timedelta(minutes=age)) for (kind, code), age in ages.items()
    ]
    assert [batch.marketplace for batch in by_priority(batches, START)] == [
        "PL",
        "SE",
        "GB",
        "IT",
        "FR",
        "DE",
    ]


@settings(max_examples=20)
@given(
    st.lists(st.sets(st.tuples(st.sampled_from(KINDS), st.sampled_from(EUROPE))), min_size=1, max_size=6),
    st.randoms(use_true_random=True),
)
def test_no_batch_starves_whatever_arrives(arrivals, random):
    """One feed leaves every five minutes. Once overdue, a batch waits only for batches that are older."""
    waiting = {}
    for tick in range(150):
        now = START + timedelta(minutes=5 * tick)
        for key in arrivals[tick % len(arrivals)]:
            waiting.setdefault(key, now)
        batches = [PendingBatch(kind, code, 1, since) for (kind, code), since in waiting.items()]
        order = by_priority(batches, now)
        assert order == by_priority(random.sample(batches, len(batches)), now)
        assert all(now - since <= timedelta(minutes=65 + 5 * 27) for since in waiting.values())
        if order:
            del waiting[order[0].kind, order[0].marketplace]


@given(st.lists(st.integers(0, 400), min_size=40, max_size=90))
@settings(max_examples=30)
def test_spreading_obeys_the_window_and_the_bucket(pauses):
    now, full_at, sent, tokens = START, None, [], 15.0
    for pause in pauses:
        now = next_quota_slot(sent, full_at, now + timedelta(seconds=pause), FeedSettings())
        tokens = min(15, tokens + 0.0083 * (now - (sent or [START])[-1]).total_seconds()) - 1
        sent.append(now)
        full_at = bucket_full_after_feed(full_at, now)
        assert tokens >= 0
        assert sum(now - each <= timedelta(minutes=5) for each in sent) <= 5

"""Which accounts get a run for their feeds, in what order, and how long such a run keeps its place."""

from datetime import timedelta

from flows.per_account.feeds import accounts_with_work


async def test_an_account_with_a_sellout_goes_first_and_one_without_work_gets_no_run(merchant):
    nothing_to_record = {"na": [], "eu": []}
    assert await accounts_with_work(merchant.runtime, nothing_to_record) == []
    await merchant.stock({merchant.sku: 5})
    await merchant.send()
    await merchant.prices("20", ["US"], account="na")
    await merchant.stock({merchant.sku: 0})
    for _ in range(10):
        assert await accounts_with_work(merchant.runtime, nothing_to_record) == ["eu", "na"]


async def test_a_sender_that_does_not_wait_leaves_the_result_to_the_next_run(merchant):
    await merchant.prices("20")
    began = merchant.clock.now()
    outcome = await merchant.send(wait=False)
    assert (outcome.in_flight, outcome.failures) == (1, [])
    assert merchant.clock.now() - began < merchant.runtime.settings.feeds.poll_interval


async def test_a_sender_that_does_not_wait_gets_past_one_error(merchant):
    merchant.amazon.faults.add("create_feed_document", "error", status=500, times=1)
    await merchant.prices("20")
    outcome = await merchant.send(wait=False)
    assert (len(merchant.feeds.all("eu")), outcome.failures) == (1, [])


async def test_a_sender_that_does_not_wait_soon_gives_up_in_an_outage(merchant):
    merchant.amazon.faults.add("create_feed_document", "error", status=500)
    await merchant.prices("20")
    began = merchant.clock.now()
    outcome = await merchant.send(wait=False)
    assert outcome.failures and merchant.clock.now() - began < timedelta(seconds=90)

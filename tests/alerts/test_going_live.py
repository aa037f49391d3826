"""Announcing that an account has started to send."""

import asyncio
from datetime import timedelta

import pytest

from blocks.channels import send
from sellerflow.alerts.live import SettingsReader, record_settings
from sellerflow.jobs.alerting import announce_live, check_and_alert

LIVE = "1 account is live"
WORKERS, LAPTOP = SettingsReader.of_blocks({}), SettingsReader("sellerflow.toml on laptop")


@pytest.fixture
def run(merchant, webhook):
    """A feed run, with these keys in the account."""
    merchant.values |= {
        "alerts": {"urls": [webhook.url]},
        "accounts": {"eu": merchant.values["accounts"]["eu"]},
    }

    async def run_(mode, pilot=(), reader=WORKERS, **options):
        merchant.clock.advance(minutes=5)
        merchant.set_account(feed_mode=mode, pilot_skus=list(pilot))
        await record_settings(merchant.runtime, reader, sending=True)
        return await announce_live(merchant.runtime, send, **options)

    return run_


async def test_each_step_that_sends_more_is_announced_once_and_no_other(run, webhook):
    steps = [
        ("shadow", "", False),
        ("live", "AB", True),
        ("live", "A", False),
        ("live", "AC", True),
        ("live", "", True),
        ("live", "A", False),
        ("off", "", False),
        ("shadow", "", False),
        ("live", "", True),
    ]
    for mode, pilot, announced in steps:
        webhook.accepted.clear()
        await run(mode, pilot)
        await run(mode, pilot)
        assert webhook.titles == [LIVE] * announced, (mode, pilot)
    assert "eu sends to Amazon for every SKU" in webhook.bodies[0]


async def test_an_upgrade_does_not_announce_an_account_that_was_sending(run, merchant, webhook):
    await merchant.prices("20.00")
    await merchant.send()
    await run("live")
    assert webhook.titles == []


async def test_an_account_that_never_sent_is_announced_by_its_first_sender(run, merchant, webhook):
    merchant.set()
    for _ in range(2):
        await record_settings(merchant.runtime, WORKERS, sending=False)
        await announce_live(merchant.runtime, send)
    assert webhook.titles == []
    await run("live")
    assert webhook.titles == [LIVE]


@pytest.mark.parametrize(("blocks", "file"), [("live", "shadow"), ("shadow", "live")])
async def test_a_laptop_that_differs_from_the_workers_is_announced_once(run, webhook, blocks, file):
    for number in range(3):
        await run(blocks)
        await run(file, reader=LAPTOP)
        await run(file, reader=SettingsReader(f"sellerflow.toml on container {number}"))
    assert webhook.titles == [LIVE]
    # Workers that go live are always announced. A laptop that only follows them is not.
    await run("live")
    await run("live", reader=LAPTOP)
    assert webhook.titles == [LIVE] * (1 if blocks == "live" else 2)


async def test_a_stop_that_the_server_lists_late_is_not_announced_again(run, merchant, webhook):
    saved = SettingsReader.of_blocks({"eu": merchant.clock.now()})
    await run("off")
    await run("live")
    await run("live", reader=saved)
    assert webhook.titles == [LIVE]


async def test_runs_at_once_announce_once(run, webhook):
    await run("shadow")
    await asyncio.gather(*(run("live") for _ in range(4)))
    assert webhook.titles == [LIVE]


async def test_a_channel_that_refuses_gets_it_from_the_next_check(run, merchant, webhook):
    webhook.status = 401
    assert "401" in (await run("live")).failures[0]
    webhook.status = 200
    await check_and_alert(merchant.runtime, send, lambda *_: None)
    await run("live")
    assert [title.startswith(LIVE) for title in webhook.titles] == [True]


async def test_a_stalled_check_does_not_hold_up_a_feed_run(run, merchant, webhook):
    async with merchant.runtime.warehouse.transaction() as stalled:
        await stalled.lock("sellerflow alerts")
        assert (await run("live", timeout=timedelta(seconds=0.1))).failures
    await run("live")
    assert webhook.titles == [LIVE]

"""Runs as a worker does them, on blocks that a form has saved."""

import asyncio

from blocks.saves import last_stop_times
from blocks.stored import settings_for_worker
from flows.context import RunContext, use_context
from flows.feeds import feeds, feeds_release
from flows.freshness import freshness
from flows.nightly import nightly
from sellerflow.alerts.live import SettingsReader, record_settings
from tests.support.commands import wait_until


async def run(flow, blocks, **parameters):
    async with blocks.client():
        reader = SettingsReader.of_blocks(await last_stop_times())
        with use_context(RunContext(await settings_for_worker(), reader=reader)):
            return await flow(**parameters, return_state=True)


async def test_a_stop_that_an_old_form_undid_is_announced_and_lost_credentials_fail_the_run(
    blocks, merchant, webhook
):
    await merchant.prices("20.00")
    await merchant.send()
    accounts = {"eu": merchant.values["accounts"]["eu"]}
    await blocks.deploy(merchant.values | {"accounts": accounts, "alerts": {"urls": [webhook.url]}})
    await record_settings(merchant.runtime, SettingsReader.of_blocks({}), sending=True)

    async with blocks.client(), asyncio.timeout(60):
        earlier = await last_stop_times()
        blocks.edit_block("eu", feed_mode="off")
        blocks.edit_block("eu", feed_mode="live")
        while await last_stop_times() == earlier:
            await asyncio.sleep(0.2)
    assert (await run(feeds, blocks)).is_completed()
    assert webhook.titles == ["1 account is live"] and "the block sellerflow-account/eu" in webhook.bodies[0]

    blocks.edit_block("eu", **dict.fromkeys(key for key in blocks.data()["eu"] if key.startswith("sp_api")))
    for flow in (feeds, nightly):
        state = await run(flow, blocks)
        assert state.is_failed() and "account eu: its SP-API credentials are gone" in state.message
    assert webhook.titles == ["1 account is live", "1 source is stale"]


async def test_a_wrong_token_names_its_block_wherever_the_error_is_shown(blocks, open_shop, webhook):
    # The server remembers other tests' saves of an account called eu.
    shop = open_shop({"store": ["DE"]}, alerts={"urls": [webhook.url]})
    await blocks.deploy(shop.values)
    blocks.edit_block("store", ads__refresh_token="Atzr|mistyped")

    state = await run(nightly, blocks)

    this_run = {"flow_runs": {"id": {"any_": [str(state.state_details.flow_run_id)]}}}
    [artifact] = blocks.find("artifacts", **this_run)
    failed = {"state": {"type": {"any_": ["FAILED"]}}}
    task = wait_until(lambda: blocks.find("task_runs", task_runs=failed, **this_run), 60)[0]
    [stored], [alert] = (await shop.stale()).values(), webhook.bodies
    page = artifact["data"].replace("\\", "")
    for text in (state.message, task["state"]["message"], page, f"{stored.last_error} {stored.fix}", alert):
        assert "invalid_grant" in text and text.count("the block sellerflow-account/store") == 1
        assert "run `sellerflow deploy`" in text and "mistyped" not in text


async def test_bad_blocks_fail_only_the_runs_that_need_them(blocks, merchant, webhook):
    await merchant.prices("20.00")
    await merchant.send()
    await blocks.deploy(merchant.values | {"alerts": {"urls": ["json://127.0.0.1:1/hook", webhook.url]}})
    blocks.edit_block("sellerflow-alerts-1", url="hooks.slack.com/services/T0/B0/secret")
    for account in ("eu", "na"):
        blocks.edit_block(account, settlements=False)
    assert (await run(nightly, blocks)).is_completed()
    assert "slack-webhook/sellerflow-alerts-1 cannot be used" in webhook.bodies[-1]
    assert (await run(freshness, blocks)).is_failed()

    blocks.edit_block("eu", sources__price__block="no query beside it")
    assert "sellerflow-account/eu cannot be used" in (await run(feeds, blocks, full_resend=True)).message
    blocks.edit_block("na", ads__client_id="no secret beside it")
    assert (await run(feeds_release, blocks)).is_completed()

    blocks.edit_block("na", region="eu")
    assert (await run(feeds_release, blocks, account="eu")).is_completed()
    for flow in (feeds_release, feeds):
        state = await run(flow, blocks)
        assert state.is_failed() and state.message.startswith(
            "the block sellerflow-account/na cannot be used"
        )

"""What a worker makes of blocks that were edited wrongly. No Prefect server is needed."""

import json
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest

from blocks.channels import send
from blocks.stored import SETTINGS_BLOCK, documents_of, faults_of, usable_settings
from flows.context import RunContext, current_runtime, use_context
from sellerflow.alerts.live import SettingsReader
from sellerflow.errors import BadBlock, Permanent
from sellerflow.feeds.controls import pausing
from sellerflow.feeds.model.accounts import feed_accounts
from sellerflow.feeds.store.pause import is_paused
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.jobs.judges.lost_tables import describe_lost_tables
from sellerflow.jobs.pruning import prune
from sellerflow.settings import parse_settings
from tests.support.prefect.full_settings import TWO


def edited_settings(settings, edits):
    """The settings of a worker, with `edits` by the name of the block."""
    documents = documents_of(settings)
    return usable_settings({at: data | edits.get(at.name, {}) for at, data in documents.items()})


@asynccontextmanager
async def worker_runtime(shop, edits, **options):
    with use_context(
        RunContext(edited_settings(shop.settings, edits), shop.clock, reader=SettingsReader.of_blocks({}))
    ):
        async with current_runtime(**options) as runtime:
            yield runtime


async def check(shop, edits, events=None):
    events = [] if events is None else events
    async with worker_runtime(shop, edits) as runtime:
        return await check_and_alert(
            runtime, send, lambda change, verdict: events.append((change, verdict.name))
        )


@pytest.mark.parametrize(
    ("text", "block"),
    [
        ("put the new token in accounts.eu.ads.refresh_token", "sellerflow-account/eu"),
        ("Add its credentials as [accounts.na_1.sp_api].", "sellerflow-account/na--1"),
        ("na_1: feed_mode is off, so nothing was sent", "sellerflow-account/na--1"),
        ("only the account's pilot_skus are sent", "sellerflow-account/NAME"),
        ("Raise ads.max_wait.", "sellerflow-settings/sellerflow"),
        ("raise freshness.settlements.accounts.eu", "sellerflow-settings/sellerflow"),
        ("check that database_url is right", "sqlalchemy-connector/sellerflow-warehouse"),
        ("Add a webhook to alerts.urls", "slack-webhook/sellerflow-alerts-N"),
        ("ads eu DE: prices.csv is not at home in this region", None),
    ],
)
def test_a_workers_error_names_the_block_of_its_key_once(text, block):
    assert parse_settings(TWO).origin.add_block_hints(text) == text
    origin = edited_settings(parse_settings(TWO), {}).origin
    with pytest.raises(Permanent) as raised, origin.block_hints_in_errors():
        raise Permanent(text)
    message = str(raised.value)
    assert message.startswith(text.rstrip(".")) and origin.add_block_hints(message) == message
    assert f"the block {block}: edit it in the Prefect UI" in message if block else message == text


NEVER_SET = ["sources.listing", "sources.costs"]


@pytest.mark.parametrize(
    ("edits", "key", "left"),
    [
        ({"eu": {"ads__refresh_token": "SECRET x"}}, "ads.refresh_token", ["ads", *NEVER_SET]),
        ({"eu": {"sources__price__block": ""}}, "sources.price", ["sources.price", *NEVER_SET]),
        ({"sellerflow": {"feeds__burst_limit": 1}}, "feeds.burst_limit", ["sp_api", *NEVER_SET]),
        ({"eu": {"marketplaces": ["DX"]}}, "accounts.eu.marketplaces", None),
        ({"eu": {"feed_mode": "of"}}, "accounts.eu.feed_mode", None),
    ],
)
def test_only_the_table_or_account_with_the_mistake_is_left_out(edits, key, left):
    settings = edited_settings(parse_settings(TWO), edits)
    assert settings.accounts["na_1"] == parse_settings(TWO).accounts["na_1"]
    assert (settings.accounts["eu"].absent_tables if "eu" in settings.accounts else None) == left
    [(block, fault)] = faults_of(settings).items()
    assert block == "sellerflow-account/eu" and block in fault and key in fault and "SECRET" not in fault
    if left is None or "sp_api" in left:
        with pytest.raises(BadBlock, match=block):
            feed_accounts(settings, "eu")
    else:
        assert feed_accounts(settings, "eu") == ["eu"] and not settings.origin.failures(["sp_api"])


def test_a_copy_of_an_accounts_block_is_left_out_and_the_first_runs_on():
    settings = edited_settings(
        parse_settings(TWO), {"na--1": {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}}
    )
    assert list(settings.accounts) == ["eu"]
    assert "same seller_id" in faults_of(settings)["sellerflow-account/na--1"]
    assert settings.origin.failures(["ads"]) and not settings.origin.failures(["sp_api"])


def test_a_block_that_every_run_needs_is_named():
    with pytest.raises(BadBlock, match=f"the block {SETTINGS_BLOCK} cannot be used: ads.max_wait"):
        edited_settings(parse_settings(TWO), {"sellerflow": {"ads__max_wait": "soon"}})


@pytest.mark.parametrize("edit", [{"marketplaces": ["DX"]}, {"ads__refresh_token": "two words"}])
async def test_what_is_left_out_is_not_taken_as_removed_healthy_or_new(open_shop, webhook, edit):
    shop = open_shop({"eu": ["DE"], "na": ["US"]}, apis=("ads", "sp_api"), alerts={"urls": [webhook.url]})
    shop.configure(
        accounts={name: {"ads": {"skip": ["SB", "SD"]}, "settlements": False} for name in ("eu", "na")}
    )
    shop.configure(ads={"retries": 0, "stuck_after": "30d"})
    shop.amazon.ads.queue_time = timedelta(days=20)
    await shop.night()
    async with worker_runtime(shop, {}, sending=True):
        pass
    events, waiting = [], "SELECT account FROM sellerflow.report_requests WHERE closed_at IS NULL ORDER BY 1"
    await check(shop, {}, events)
    assert ("stale", "ads eu DE SP campaigns") in events and (requests := shop.query(waiting))
    events.clear(), webhook.accepted.clear()

    shop.skip_to(9, days=8)
    found = await check(shop, {"eu": edit}, events)
    assert [event for event in events if " eu " in event[1]] == [("stale", "settings eu block")]
    assert not found.failures and "ads na US SP campaigns" in [each.name for each in found.health.verdicts]
    [alert] = webhook.bodies
    assert "block sellerflow-account/eu cannot be used" in alert and "RECOVERED" not in alert
    async with worker_runtime(shop, {"eu": edit}) as runtime:
        await prune(runtime)
        [line] = await describe_lost_tables(runtime, ("ads", "sp_api"))
        assert "sellerflow-account/eu" in line and not await describe_lost_tables(runtime, ("ads",), "na")
    assert shop.query(waiting) == requests
    assert [name for name in await shop.stale() if name.startswith("settings")] == ["settings eu block"]

    events.clear()
    await check(shop, {}, events)
    assert events == [("recovered", "settings eu block")] and "LIVE" not in webhook.bodies[-1]


@pytest.mark.parametrize("account", ["", "eu"])
async def test_a_pause_reaches_an_account_whose_block_is_bad(open_shop, account):
    shop = open_shop({"eu": ["DE"], "na": ["US"]}, apis=("sp_api",))
    async with worker_runtime(shop, {"eu": {"seller_id": ""}}) as runtime:
        assert "sellerflow-account/eu" in str(await pausing.pause(runtime, account))
        assert [await is_paused(runtime, name) for name in ("eu", "na")] == [True, not account]
        assert "Nothing is sent yet" in str(await pausing.resume(runtime, account))
        assert not await is_paused(runtime, "eu")


@pytest.mark.parametrize("typed", ["hooks.slack.com/services/T0/B0/secret", "slak://T0/B0/secret", "", None])
async def test_a_mistyped_channel_is_told_to_the_others_at_once_and_stops_the_heartbeat(
    open_shop, open_webhook, typed, caplog
):
    good, heartbeat = open_webhook(), open_webhook()
    alerts = {"urls": ["json://127.0.0.1:1/", good.url], "heartbeat_url": heartbeat.http_url}
    shop = open_shop(apis=(), alerts=alerts)
    found = await check(shop, {"sellerflow-alerts-1": {"url": typed}})
    [failure], [alert] = found.failures, good.bodies
    assert all("block slack-webhook/sellerflow-alerts-1" in text for text in (failure, alert))
    assert found.only_bad_blocks and not heartbeat.accepted
    stored = [shop.query(f"SELECT * FROM sellerflow.{table}") for table in ("alert_channels", "alerts")]
    assert "secret" not in json.dumps([failure, alert, stored, caplog.text], default=str)

"""`sellerflow doctor`, run as a user runs it."""

import json
import os
import socket
from datetime import UTC, datetime

import httpx
import pytest

from sellerflow.doctor.amazon import check_account
from sellerflow.ingest.probes import Probe
from sellerflow.sandbox import Issue
from tests.support.servers.ports import free_port

READS = {"token", "profiles", "marketplace_participations", "search_listings", "list_transactions"}


@pytest.fixture
def shop(open_shop, clock):
    clock.advance_to(datetime.now(UTC))
    clock.now = lambda: datetime.now(UTC)
    return open_shop({"eu": ["DE", "FR"], "na": ["US"]}, apis=("ads", "sp_api"))


def run_doctor(sellerflow, shop, *options, **env):
    sellerflow.write_settings(shop.values)
    result = sellerflow("doctor", "--json", *options, **env)
    return result, {check["name"]: check for check in json.loads(result.stdout)["checks"]}


def failed(checks):
    assert all(check["fix"] for check in checks.values() if check["result"] == "failed")
    return {name for name, check in checks.items() if check["result"] == "failed"}


@pytest.mark.unmigrated
def test_a_working_setup_passes_and_nothing_is_changed(sellerflow, shop, redis_server):
    (sellerflow.folder / "stock.csv").write_text("sku,quantity\nA,1\nB,2\n")
    shop.configure(
        redis_url=redis_server.url,
        reporting_currency="EUR",
        accounts={"eu": {"sources": {"inventory": {"file": "stock.csv"}}}},
    )

    result, checks = run_doctor(sellerflow, shop)

    assert (result.returncode, failed(checks)) == (0, set())
    for name in ("database", "Redis", "eu Ads FR", "na SP-API US", "eu SP-API settlements", "exchange rates"):
        assert checks[name]["result"] == "ok"
    assert checks["eu inventory source"]["detail"] == "2 rows can be read"
    assert checks["Prefect"]["result"] == checks["worker"]["result"] == "skipped"
    assert {call.operation for call in shop.amazon.calls} == READS | {"preview_patch", "ecb_history"}
    assert shop.amazon.sp_api.catalogue.history == []
    assert shop.query("SELECT FROM sellerflow.feed_sources") == []


def test_every_fault_is_found_at_once_and_the_report_holds_no_secret(sellerflow, shop):
    amazon, down = shop.amazon, f"127.0.0.1:{free_port()}"
    eu = shop.values["accounts"]["eu"]
    eu["marketplaces"].append("IT")
    eu["sources"] = {
        "inventory": {"file": "absent.csv"},
        "price": {"url": f"postgresql+psycopg://u:SECRET1@{down}/db", "query": "SELECT 'SECRET2'"},
    }
    eu["ads"]["token_url"] = eu["ads"]["token_url"].replace("://", "://u:SECRET3@")
    amazon.sp_api.roles["eu"].discard("Finance and Accounting")
    del shop.values["accounts"]["na"]["ads"]["refresh_token"]
    echo = {
        "errors": [
            {"code": "InvalidInput", "message": amazon.login.credentials["na", "sp_api"].client_secret}
        ]
    }
    amazon.faults.add("marketplace_participations", "error", account="na", status=400, body=echo)
    shop.configure(
        database_url=f"postgresql://u:SECRET4@{down}/db",
        redis_url=f"redis://:SECRET5@{down}",
        alerts={"urls": ["nosuch://SECRET6"], "heartbeat_url": f"http://{down}/SECRET7"},
    )

    result, checks = run_doctor(sellerflow, shop, PREFECT_API_URL=f"http://u:SECRET8@{down}/api")

    (channel,) = (name for name in checks if name.startswith("alerts nosuch"))
    assert result.returncode == 1
    assert failed(checks) == {
        *("database", "Redis", "Prefect", channel, "eu inventory source", "eu price source"),
        *(
            "eu Ads IT",
            "eu SP-API IT",
            "eu SP-API settlements",
            "na Ads credentials",
            "na SP-API credentials",
        ),
    }
    assert "sellerflow auth ads" in checks["na Ads credentials"]["fix"]
    report = json.loads(result.stdout)
    (denied,) = (call for call in report["amazon_calls"] if call["status"] == 403)
    assert (denied["error_code"], len(denied["request_id"])) == ("Unauthorized", 36)
    assert {"sellerflow", "python", "prefect"} <= report["versions"].keys()
    assert report["settings"]["accounts"]["eu"]["marketplaces"] == ["DE", "FR", "IT"]
    for secret in (
        "SECRET",
        "Atza",
        "Atzr",
        *(each.client_secret for each in amazon.login.credentials.values()),
    ):
        assert secret not in result.stdout + result.stderr


def test_a_live_worker_is_seen_and_no_alert_is_sent(sellerflow, shop, prefect_api):
    with socket.create_server(("127.0.0.1", 0)) as hook:
        address = f"127.0.0.1:{hook.getsockname()[1]}"
        shop.configure(
            pool={"name": "doctor"},
            alerts={"urls": [f"json://{address}"], "heartbeat_url": f"http://{address}"},
        )
        httpx.post(
            f"{prefect_api}/work_pools/", json={"name": "doctor", "type": "process"}
        ).raise_for_status()
        _, before = run_doctor(sellerflow, shop, PREFECT_API_URL=prefect_api)
        beat = {"name": "one", "heartbeat_interval_seconds": 600}
        httpx.post(f"{prefect_api}/work_pools/doctor/workers/heartbeat", json=beat).raise_for_status()
        _, after = run_doctor(sellerflow, shop, PREFECT_API_URL=prefect_api)

        hook.setblocking(False)
        with pytest.raises(BlockingIOError):
            hook.accept()
    assert (failed(before), failed(after), after["worker"]["result"]) == ({"worker"}, set(), "ok")


async def listings_check(merchant, **account):
    merchant.set_account(marketplaces=["DE"], settlements=False, **account)
    return (await check_account(Probe(merchant.runtime, "eu", 30)))["eu SP-API DE"]


async def test_the_preview_would_change_nothing_even_if_it_were_stored(merchant):
    finding = await listings_check(merchant)

    (call,) = (call for call in merchant.amazon.calls if call.operation == "preview_patch")
    held = merchant.live(call.path.rpartition("/")[2]).attributes["condition_type"]
    assert call.body["patches"] == [{"op": "replace", "path": "/attributes/condition_type", "value": held}]
    assert (finding.result, merchant.catalogue.history) == ("ok", [])


@pytest.mark.parametrize(("mode", "result"), [("live", "failed"), ("shadow", "failed"), ("off", "ok")])
async def test_an_app_that_may_only_read_fails_unless_feeds_are_off(merchant, mode, result):
    merchant.amazon.sp_api.read_only.add("eu")

    finding = await listings_check(merchant, feed_mode=mode)

    tried = result == "failed"
    assert (finding.result, "Product Listing role" in finding.fix) == (result, tried)
    assert (merchant.amazon.count("search_listings", 200), merchant.amazon.count("preview_patch")) == (
        tried,
        tried,
    )


async def test_a_shop_with_no_listing_is_told_that_writing_is_unproved(merchant):
    merchant.catalogue.size = 0
    await merchant.listing("PARTIAL_UPDATE", "INCOMPLETE", condition_type="new_new")
    await merchant.send()

    finding = await listings_check(merchant)

    assert (finding.result, "no listing" in finding.detail) == ("warning", True)
    assert merchant.amazon.count("preview_patch") == 0


async def test_a_preview_that_amazon_finds_invalid_is_shown_in_its_words(merchant):
    merchant.catalogue.reject = lambda *_: Issue(None, "The listing\nis locked")

    finding = await listings_check(merchant)

    assert (finding.result, "The listing is locked" in finding.detail) == ("warning", True)


async def test_a_preview_that_amazon_takes_for_a_patch_fails_and_blames_no_role(merchant):
    merchant.amazon.faults.add("preview_patch", "error", status=200, body={"status": "ACCEPTED"})

    finding = await listings_check(merchant)

    assert (finding.result, "ACCEPTED" in finding.detail, "role" in finding.fix) == ("failed", True, False)


def test_unusable_settings_exit_2_and_still_give_a_report(sellerflow):
    result = sellerflow("doctor", "--json")

    (check,) = json.loads(result.stdout)["checks"]
    assert (result.returncode, "sellerflow init" in check["detail"]) == (2, True)


def test_a_server_or_a_source_that_never_answers_does_not_hold_the_command(sellerflow, shop):
    os.mkfifo(sellerflow.folder / "stock.csv")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        sources = {"eu": {"sources": {"inventory": {"file": "stock.csv"}}}}
        shop.configure(
            database_url=f"postgresql://{address}/db", redis_url=f"redis://{address}", accounts=sources
        )

        _, checks = run_doctor(sellerflow, shop, "--timeout", "1")

    for name in ("database", "Redis", "eu inventory source"):
        assert "did not finish in 1 s" in checks[name]["detail"]

import json

import httpx

from tests.support.commands import wait_until
from tests.support.servers.ports import free_port
from tests.support.servers.webhooks import WEBHOOK_SECRET


def channel_states(sellerflow):
    status = sellerflow("status", "--json")
    sources = json.loads(status.stdout)["sources"]
    return status.returncode, [source["state"] for source in sources if source["kind"] == "alerts"]


def test_alerts_test_names_the_channel_that_refuses_and_status_shows_it(
    shop, sellerflow, webhook, open_webhook
):
    account = {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"]}
    values = {"database_url": shop.database, "accounts": {"eu": account}}
    sellerflow.write_settings(values)
    assert channel_states(sellerflow) == (0, ["notice"])
    assert sellerflow("alerts", "test").returncode == 2
    dead = open_webhook()
    dead.status = 401
    sellerflow.write_settings(values | {"alerts": {"urls": [webhook.url, dead.url]}})
    result = sellerflow("alerts", "test")
    assert (result.returncode, webhook.titles) == (1, ["test message"])
    assert "(entry 2 of alerts.urls) did not take the message: it answered 401" in result.stderr
    assert channel_states(sellerflow) == (1, ["healthy", "stale"])


def test_the_flow_fails_on_a_401_and_delivers_when_the_webhook_works(shop, sellerflow, webhook, prefect_api):
    def read(path, **body):
        return httpx.post(f"{prefect_api}/{path}/filter", json=body).json()

    # The command keeps real time, which on v3 will one day add the warning of its end.
    shop.configure(accounts={"hooked": shop.values.pop("accounts")["eu"]}, ads={"api": "v1"})
    sellerflow.write_settings(shop.values)
    webhook.status = 401
    refused = sellerflow("freshness", "--verbose", PREFECT_API_URL=prefect_api)
    webhook.status = 200
    delivered = sellerflow("freshness", PREFECT_API_URL=prefect_api)
    assert (refused.returncode, delivered.returncode) == (1, 1)
    assert "it answered 401" in refused.stderr
    assert webhook.titles == ["1 source is stale"]
    runs = read("flow_runs", flows={"name": {"any_": ["freshness"]}}, sort="START_TIME_DESC", limit=2)
    assert [run["state_name"] for run in runs] == ["Completed", "Failed"]
    ours = {"resource": {"labels": {"sellerflow.account": "hooked"}}}
    (event,) = wait_until(lambda: read("events", filter=ours)["events"], 30)
    assert (event["event"], event["payload"]["reason"]) == ("sellerflow.source.stale", "never loaded")
    artifacts = read("artifacts", artifacts={"flow_run_id": {"any_": [run["id"] for run in runs]}})
    assert ["Never loaded" in each["data"] for each in artifacts if each["key"] == "freshness"] == [
        True,
        True,
    ]
    assert WEBHOOK_SECRET not in f"{refused} {delivered} {runs} {artifacts} {read('logs')}"


def test_a_command_says_that_the_database_is_down(shop, sellerflow, webhook):
    shop.configure(database_url=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x")
    sellerflow.write_settings(shop.values)
    assert sellerflow("freshness").returncode == 1
    assert webhook.titles == ["the database is down"]
    assert "hunter2" not in webhook.bodies[0]

"""Deploy to the shared Prefect server and execute runs in the test's own process, at about a second each."""

import asyncio
import json
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache
from uuid import UUID

from prefect import get_client
from prefect.context import SettingsContext, get_settings_context
from prefect.events.worker import EventsWorker
from prefect.flow_engine import run_flow_async
from prefect.flows import load_flow_from_entrypoint
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, temporary_settings

from deployments.provision import provision
from deployments.provision.changes import Changes
from sellerflow.settings import parse_settings
from tests.support.prefect.workers import Server
from tests.support.servers.webhooks import WEBHOOK_SECRET
from tests.support.services import query

CREDENTIALS = {"client_id": "id", "client_secret": "secret", "refresh_token": "token"}
DATABASE_PASSWORD = "warehousePassw0rd"
_SECRETS = (DATABASE_PASSWORD, WEBHOOK_SECRET, "Atzr|", "Atza|", "amzn1.oa2-cs", "X-Amz-Signature")


def seller(**values):
    """Settings in which every job has work. They can be deployed, but no run would succeed with them."""
    account = {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"], "ads": CREDENTIALS}
    sources = {kind: {"file": "export.csv"} for kind in ("inventory", "price", "listing")}
    return {"accounts": {"eu": {**account, "sp_api": CREDENTIALS, "sources": sources}}, **values}


@cache
def _prefect_settings(api_url):
    """Cached, since Prefect takes a tenth of a second to build its settings."""
    with temporary_settings({PREFECT_API_URL: api_url}) as settings:
        return settings


def using_server(api_url):
    """Point Prefect at this server inside the `with` block."""
    return SettingsContext(profile=get_settings_context().profile, settings=_prefect_settings(api_url))


def backdate(prefect, table, row, hours, column):
    """Set a time to some hours ago in the server's database. Its API accepts no time in the past."""
    then = datetime.now(UTC) - timedelta(hours=hours)
    query(prefect.database, f"UPDATE {table} SET {column} = %s WHERE id = %s", then, row)


def alerts_titled(webhook, start):
    """The bodies of the accepted alerts whose title begins with `start`."""
    return [
        body for title, body in zip(webhook.titles, webhook.bodies, strict=False) if title.startswith(start)
    ]


class Site(Server):
    """A Prefect server that sellerflow is deployed to."""

    def __init__(self, api_url):
        super().__init__(api_url)
        self.api_url, self._opened_at = api_url, datetime.now(UTC).isoformat()

    def deploy(self, values, *, overwrite=False, through=None):
        changes = Changes()
        with using_server(through or self.api_url):
            asyncio.run(provision(parse_settings(values), changes, overwrite=overwrite))
        return changes

    def deploy_faulty_flow(self, name):
        flow = self.post("/flows/", json={"name": name}).json()["id"]
        deployment = {
            "name": name,
            "flow_id": flow,
            "entrypoint": f"tests.deployments.provision.faulty_flows.{name}",
        }
        options = {"work_pool_name": "sellerflow", "tags": ["sellerflow"], "enforce_parameter_schema": False}
        self.post("/deployments/", json=deployment | options)

    def edit_schedule(self, deployment, **changes):
        found = self.deployment(deployment)
        self.patch(f"/deployments/{found['id']}/schedules/{found['schedules'][0]['id']}", json=changes)

    def edit_deployment(self, deployment, **changes):
        self.patch(f"/deployments/{self.deployment(deployment)['id']}", json=changes)

    def scheduled_runs(self, deployment):
        """Have the server make the runs of the deployment's schedule. Returns the ids of those that have not begun."""
        self.post(f"/deployments/{self.deployment(deployment)['id']}/schedule", json={})
        runs = self.runs_of(deployment)
        return [run["id"] for run in runs if run["auto_scheduled"] and run["state_type"] == "SCHEDULED"]

    def make_due(self, run_id, state_type="SCHEDULED"):
        state = {"type": state_type, "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
        self.post(f"/flow_runs/{run_id}/set_state", json={"state": state, "force": True})

    def execute(self, run_id):
        """Do what a worker's process does, and return the ended run."""

        async def execute():
            async with get_client() as client:
                run = await client.read_flow_run(UUID(run_id))
                flow = load_flow_from_entrypoint((await client.read_deployment(run.deployment_id)).entrypoint)
            if run.auto_scheduled:
                # The scheduler emits no event for a run's first state, and for 15 minutes the server would hold
                # back the run's later events, waiting for it.
                first = {
                    "id": str(run.state_id),
                    "event": "scheduled",
                    "occurred": datetime.now(UTC).isoformat(),
                }
                self.post("/events", json=[first | {"resource": {"prefect.resource.id": "scheduler"}}])
            self.make_due(run_id)
            self.make_due(run_id, "PENDING")
            await run_flow_async(flow, flow_run=run, parameters=run.parameters, return_type="state")

        with using_server(self.api_url):
            asyncio.run(execute())
        return self.run(run_id)

    def leaked_secrets(self, **more_places):
        """Each (place, secret) found in what the server shows of this deploy and its runs, or in `more_places`."""
        APILogWorker.drain_all()
        EventsWorker.drain_all()
        kinds = (
            "flow_runs",
            "task_runs",
            "artifacts",
            "deployments",
            "automations",
            "variables",
            "block_documents",
        )
        places = {kind: self.find(kind) for kind in kinds} | more_places
        places["logs"] = self.find("logs", logs={"timestamp": {"after_": self._opened_at}})
        places["events"] = self.events(occurred={"since": self._opened_at})
        places["states"] = [
            self.get("/flow_run_states/", params={"flow_run_id": run["id"]}).json()
            for run in places["flow_runs"]
        ]
        assert [place for place, found in places.items() if not found] == []
        texts = {place: json.dumps(found) for place, found in places.items()}
        return [(place, secret) for place, text in texts.items() for secret in _SECRETS if secret in text]


@contextmanager
def provisioned(api_url):
    """The server is emptied before and after."""
    with Site(api_url) as site:
        site.empty()
        try:
            yield site
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()
            site.empty()

"""A whole deploy on the shared Prefect server, made and run in this process, where it takes a second."""

import asyncio
from contextlib import contextmanager
from datetime import UTC, datetime
from uuid import UUID

from prefect import get_client
from prefect.events.worker import EventsWorker
from prefect.flow_engine import run_flow_async
from prefect.flows import load_flow_from_entrypoint
from prefect.logging.handlers import APILogWorker
from prefect.settings import PREFECT_API_URL, temporary_settings

from deployments.provision import provision
from deployments.provision.changes import Changes
from sellerflow.settings import parse_settings
from tests.support.commands import wait_until
from tests.support.workers import Server

CREDENTIALS = {"client_id": "id", "client_secret": "secret", "refresh_token": "token"}
_MADE = ("automations", "deployments", "block_documents", "variables")


def seller(**values):
    """Settings in which every job has work. They serve for a deploy, and for no run."""
    account = {"region": "eu", "seller_id": "A1", "marketplaces": ["DE"], "ads": CREDENTIALS}
    sources = {kind: {"file": "export.csv"} for kind in ("inventory", "price", "listing")}
    return {"accounts": {"eu": {**account, "sp_api": CREDENTIALS, "sources": sources}}, **values}


class Site(Server):
    def __init__(self, api_url):
        super().__init__(api_url)
        self.api_url = api_url

    def deploy(self, values, *, overwrite=False, through=None):
        changes = Changes()
        with temporary_settings({PREFECT_API_URL: through or self.api_url}):
            asyncio.run(provision(parse_settings(values), changes, overwrite=overwrite))
        return changes

    def deploy_trial(self, name):
        flow = self.post("/flows/", json={"name": name}).json()["id"]
        deployment = {
            "name": name,
            "flow_id": flow,
            "entrypoint": f"tests.deployments.provision.faulty_flows.{name}",
        }
        options = {"work_pool_name": "sellerflow", "tags": ["sellerflow"], "enforce_parameter_schema": False}
        self.post("/deployments/", json=deployment | options)

    def schedules(self):
        return {
            (deployment["name"], each["slug"]): each
            for deployment in self.find("deployments")
            for each in deployment["schedules"]
        }

    def edit_schedule(self, deployment, **changes):
        found = self.named("deployments")[deployment]
        self.patch(f"/deployments/{found['id']}/schedules/{found['schedules'][0]['id']}", json=changes)

    def reschedule(self, deployment, **changes):
        """The scheduler looks at a deployment within seconds of a change to it, and otherwise once a minute."""
        self.patch(f"/deployments/{self.named('deployments')[deployment]['id']}", json=changes)

    def scheduled(self, deployment):
        """The id of a run that the deployment's schedule has made, and that has not begun."""

        def waiting():
            runs = self.runs_of(deployment)
            return [run["id"] for run in runs if run["auto_scheduled"] and run["state_type"] == "SCHEDULED"]

        return wait_until(waiting, pause=0.5)[0]

    def execute(self, run_id):
        """Do what a worker's process does, and return the ended run."""

        async def execute():
            async with get_client() as client:
                run = await client.read_flow_run(UUID(run_id))
                flow = load_flow_from_entrypoint((await client.read_deployment(run.deployment_id)).entrypoint)
            if run.auto_scheduled:
                # For 15 minutes the server holds back a new scheduled run's events, awaiting one that it never sent.
                first = {
                    "id": str(run.state_id),
                    "event": "scheduled",
                    "occurred": datetime.now(UTC).isoformat(),
                }
                self.post("/events", json=[first | {"resource": {"prefect.resource.id": "scheduler"}}])
            for kind in ("SCHEDULED", "PENDING"):
                state = {"type": kind, "state_details": {"scheduled_time": datetime.now(UTC).isoformat()}}
                self.post(f"/flow_runs/{run_id}/set_state", json={"state": state, "force": True})
            await run_flow_async(flow, flow_run=run, parameters=run.parameters, return_type="state")

        with temporary_settings({PREFECT_API_URL: self.api_url}):
            asyncio.run(execute())
        return self.run(run_id)


@contextmanager
def provisioned(api_url):
    """Leaves the server as it was."""
    with Site(api_url) as site:
        before = {kind: {each["id"] for each in site.find(kind)} for kind in _MADE}
        runs = [each["id"] for each in site.find("flow_runs")]
        pools = site.named("work_pools")
        try:
            yield site
        finally:
            APILogWorker.drain_all()
            EventsWorker.drain_all()
            for kind in _MADE:
                for each in site.find(kind):
                    if each["id"] not in before[kind]:
                        site.delete(f"/{kind}/{each['id']}")
            for name in site.named("work_pools").keys() - pools.keys():
                site.delete(f"/work_pools/{name}")
            for limit in site.find("v2/concurrency_limits"):
                if limit["name"].startswith("sellerflow-feeds-"):
                    site.delete(f"/v2/concurrency_limits/{limit['id']}")
            # One by one, each would wait for the server to delete the logs of the last.
            made = {"flow_runs": {"id": {"not_any_": runs}}}
            while site.post("/flow_runs/bulk_delete", json=made).json()["deleted"]:
                pass

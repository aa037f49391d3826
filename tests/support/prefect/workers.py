"""A Prefect server seen through its API, and workers that run the built wheel."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from deployments.server.environment import NO_TELEMETRY
from tests.support import forking
from tests.support.commands import wait_until
from tests.support.paths import ROOT

ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
SCHEDULED = ("auto-scheduled",)
"""The tags of a run that a schedule started."""
SKIP_BLOCK_TYPES = {
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
}
"""For a server that starts on a copy of `prefect_database`, which has Prefect's block types already."""
_PAGE_SIZE = 200


def install_wheel(folder):
    """Build the wheel, install it in a new environment, and return that environment's Python.

    It takes the dependencies from this environment, which comes after its own packages on the path.
    """
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    site = sysconfig.get_path("purelib", "venv", {"base": folder / "venv"})
    wheel = next(folder.glob("*.whl"))
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", python]
    subprocess.run([*install, "--no-cache", "--no-index", "--no-deps", wheel], check=True)
    borrowed = [entry for entry in sys.path if entry.endswith("site-packages")]
    Path(site, "borrowed.pth").write_text("\n".join(borrowed))
    return python


def process_tree(pid):
    """A process and its descendants. A worker gives each run a session of its own, so no group holds them."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    parents = dict(map(int, line.split()) for line in table.splitlines())
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return found


def still_running(pids):
    return subprocess.run(
        ["ps", "-o", "pid=", "-p", ",".join(map(str, pids))], capture_output=True
    ).stdout.split()


@contextmanager
def flow_process(api_url, run, log, *, python=sys.executable, env=os.environ):
    """The process in which a worker would execute the run. It works in the log's folder, and dies with the block."""
    env = env | {"PREFECT_API_URL": api_url, "PREFECT__FLOW_RUN_ID": run}
    with log.open("a") as file:
        process = forking.start(
            ["-m", "prefect.engine"], python=python, env=env, cwd=log.parent, stdout=file, stderr=file
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


class Worker:
    """A process worker that knows nothing but the server's address."""

    def __init__(self, python, api_url, folder, queue, *options):
        folder.mkdir()
        self.log = folder / "worker.log"
        env = {name: os.environ[name] for name in ("SSL_CERT_FILE", "PYTHONPATH")} | NO_TELEMETRY
        env |= {"HOME": str(folder), "PATH": os.defpath}
        env |= {"PREFECT_API_URL": api_url, "PREFECT_WORKER_QUERY_SECONDS": "2"}
        arguments = [
            "-m",
            "prefect",
            "worker",
            "start",
            "--pool",
            "sellerflow",
            "--work-queue",
            queue,
            *options,
        ]
        with self.log.open("w") as log:
            self.process = forking.start(
                arguments, python=python, env=env, cwd=folder, stdout=log, stderr=log
            )

    def kill(self):
        """Kill the worker and its runs, as a power cut would."""
        for pid in process_tree(self.process.pid) if self.process.poll() is None else ():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


class Server(httpx.Client):
    def __init__(self, api_url):
        super().__init__(base_url=api_url, timeout=60)

    def request(self, *arguments, **options):
        """While its SQLite database is locked, a server answers 503, closes the connection, and expects a retry."""
        for _ in range(30):
            if (response := super().request(*arguments, **options)).status_code != 503:
                break
            time.sleep(0.5)
        return response.raise_for_status()

    def find(self, kind, **filters):
        found = []
        while True:
            page = self.post(
                f"/{kind}/filter", json={**filters, "offset": len(found), "limit": _PAGE_SIZE}
            ).json()
            found += page
            if len(page) < _PAGE_SIZE:
                return found

    def named(self, kind, **filters):
        return {each["name"]: each for each in self.find(kind, **filters)}

    def deployment(self, name):
        [found] = self.find("deployments", deployments={"name": {"any_": [name]}})
        return found

    def events(self, **filters):
        page = self.post("/events/filter", json={"filter": filters}).json()
        found = page["events"]
        while page["next_page"]:
            page = self.get(page["next_page"]).json()
            found += page["events"]
        return found

    def edit_block(self, name, **changes):
        """Save a block as the UI does: whole, with the masks of its secrets sent back."""
        block = self.named("block_documents")[name]
        body = {"data": block["data"] | changes, "merge_existing_data": False}
        self.patch(f"/block_documents/{block['id']}", json=body)

    def start(self, deployment, queue="default", tags=(), **parameters):
        deployment = self.deployment(deployment)["id"]
        body = {"parameters": parameters, "work_queue_name": queue, "tags": list(tags)}
        return self.post(f"/deployments/{deployment}/create_flow_run", json=body).json()["id"]

    def fake_run(self, deployment, kind, name, message="", tags=SCHEDULED):
        """Create a run that has ended in this state, without executing it."""
        # It is scheduled for the far future, so that no worker picks it up first.
        later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
        path = f"/deployments/{self.deployment(deployment)['id']}/create_flow_run"
        run = self.post(path, json={"tags": list(tags), "state": later}).json()["id"]
        state = {"type": kind, "name": name, "message": message}
        self.post(f"/flow_runs/{run}/set_state", json={"state": state, "force": True})

    def run(self, run_id):
        return self.get(f"/flow_runs/{run_id}").json()

    def ended(self, run_id):
        wait_until(lambda: self.run(run_id)["state_type"] in ENDED, pause=1)
        return self.run(run_id)

    def runs_of(self, deployment):
        return self.find("flow_runs", deployments={"name": {"any_": [deployment]}})

    def empty(self):
        """Delete all that a deploy or a run leaves on the server, apart from its events."""
        for kind in (
            "automations",
            "deployments",
            "block_documents",
            "variables",
            "v2/concurrency_limits",
            "artifacts",
        ):
            for each in self.find(kind):
                self.delete(f"/{kind}/{each['id']}")
        for name in self.named("work_pools"):
            self.delete(f"/work_pools/{name}")
        # Last and in bulk, since the server then locks its database while it deletes their logs.
        while self.post("/flow_runs/bulk_delete", json={}).json()["deleted"]:
            pass

    def pause_schedules(self, but=()):
        """Pause each deployment's schedules, and delete its scheduled runs."""
        names = {"name": {"any_": list(self.named("deployments").keys() - but)}}
        for deployment in self.find("deployments", deployments=names):
            for schedule in deployment["schedules"]:
                self.patch(
                    f"/deployments/{deployment['id']}/schedules/{schedule['id']}", json={"active": False}
                )
        for run in self.find(
            "flow_runs", deployments=names, flow_runs={"state": {"type": {"any_": ["SCHEDULED"]}}}
        ):
            self.delete(f"/flow_runs/{run['id']}")

"""A Prefect server seen through its API, and workers that run the built wheel."""

import os
import signal
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import suppress
from pathlib import Path

import httpx

from deployments.server.environment import NO_TELEMETRY
from tests.support.commands import wait_until

ROOT = Path(__file__).parents[2]
ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
SCHEDULED = ("auto-scheduled",)


def install_wheel(folder):
    """Build the wheel, install it in a new environment, and return that environment's Python.

    The dependencies are borrowed from this environment, after the new one's own packages on the path.
    """
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True
    )
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    site = sysconfig.get_path("purelib", "venv", {"base": folder / "venv"})
    wheel = next(folder.glob("*.whl"))
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", "--no-deps", wheel], check=True)
    borrowed = [entry for entry in sys.path if entry.endswith("site-packages")]
    Path(site, "borrowed.pth").write_text("\n".join(borrowed))
    return python


def family(pid):
    """A process and its descendants. A worker gives each run a session of its own, so no group holds them."""
    table = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid="], text=True)
    parents = dict(map(int, line.split()) for line in table.splitlines())
    found = [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return found


class Worker:
    """A process worker that knows nothing but the server's address."""

    def __init__(self, python, api_url, folder, queue):
        folder.mkdir()
        self.log = folder / "worker.log"
        environment = {"HOME": str(folder), "PATH": os.defpath, "PREFECT_WORKER_QUERY_SECONDS": "1"}
        environment |= {"SSL_CERT_FILE": os.environ["SSL_CERT_FILE"], **NO_TELEMETRY}
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [python, "-m", "prefect", "worker", "start", "--pool", "sellerflow", "--work-queue", queue],
                cwd=folder,
                env=environment | {"PREFECT_API_URL": api_url},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def kill(self):
        """As a power cut would: the worker and its runs."""
        for pid in family(self.process.pid) if self.process.poll() is None else ():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()


class Server(httpx.Client):
    def __init__(self, api_url):
        super().__init__(base_url=api_url, timeout=60)

    def request(self, *arguments, **options):
        """A busy server answers 503, and expects to be asked again."""
        for _ in range(30):
            if (response := super().request(*arguments, **options)).status_code != 503:
                break
            time.sleep(0.5)
        return response.raise_for_status()

    def find(self, kind, **filters):
        found = []
        while page := self.post(f"/{kind}/filter", json={**filters, "offset": len(found)}).json():
            found += page
        return found

    def named(self, kind, **filters):
        return {each["name"]: each for each in self.find(kind, **filters)}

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
        deployment = self.named("deployments")[deployment]["id"]
        body = {"parameters": parameters, "work_queue_name": queue, "tags": list(tags)}
        return self.post(f"/deployments/{deployment}/create_flow_run", json=body).json()["id"]

    def act_out(self, deployment, kind, name, message="", tags=SCHEDULED):
        """A run that ends in this state, without the seconds that a worker takes."""
        run = self.start(deployment, queue="nobody", tags=tags)
        state = {"type": kind, "name": name, "message": message}
        self.post(f"/flow_runs/{run}/set_state", json={"state": state, "force": True})

    def run(self, run_id):
        return self.get(f"/flow_runs/{run_id}").json()

    def ended(self, run_id):
        wait_until(lambda: self.run(run_id)["state_type"] in ENDED, pause=0.5)
        return self.run(run_id)

    def runs_of(self, deployment):
        return self.find("flow_runs", deployments={"name": {"any_": [deployment]}})

    def pause_schedules(self):
        for deployment in self.find("deployments"):
            for schedule in deployment["schedules"]:
                self.patch(
                    f"/deployments/{deployment['id']}/schedules/{schedule['id']}", json={"active": False}
                )
        for run in self.find("flow_runs", flow_runs={"state": {"type": {"any_": ["SCHEDULED"]}}}):
            self.delete(f"/flow_runs/{run['id']}")

"""`sellerflow demo`: the real flows, against the sandbox, in scratch state."""

import os
from pathlib import Path

from deployments.demo.business import empty_shelf, price_below_cost, profit_statement
from deployments.demo.feeds import bad_price_file, shared_quota
from deployments.demo.pulls import first_night, outage, settlements_add_up, spend_adds_up
from deployments.demo.report import write_report
from deployments.demo.scratch import Demo, scratch_demo
from deployments.output import terminal
from deployments.server.environment import prepare_prefect
from deployments.server.watchdog import while_prefect_answers

# Nobody will open this Prefect server, so it need not prepare or store what only its UI shows.
_NO_HISTORY = {
    "PREFECT_LOGGING_TO_API_ENABLED": "false",
    "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
    "PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false",
}


def run_demo() -> None:
    terminal.show("sellerflow demo", "bold")
    terminal.show("All data is simulated: Amazon is a local sandbox, and its clock skips the waiting.")
    terminal.show("Prefect, Postgres and HTTP are real. Nothing of yours is read or changed.")
    folder = Path.cwd()
    with scratch_demo() as demo:
        os.environ.update(_NO_HISTORY)
        prepare_prefect(demo.settings)
        while_prefect_answers(lambda: _run_steps(demo, folder))


async def _run_steps(demo: Demo, folder: Path) -> None:
    pulls = (first_night, outage, spend_adds_up, settlements_add_up)
    for step in (*pulls, shared_quota, bad_price_file, profit_statement, price_below_cost, empty_shelf):
        await step(demo)
    await write_report(demo, folder)

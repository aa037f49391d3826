"""`sellerflow demo --ui`: the local stack against the sandbox, in scratch state."""

from datetime import timedelta

from deployments import terminal
from deployments.demo.stage import scratch_stage
from deployments.stack import local_stack
from sellerflow.settings import parse_settings


def run_demo_ui(port: int) -> None:
    terminal.show("sellerflow demo", "bold")
    terminal.show("All data is simulated, and goes when the demo stops. Nothing of yours is read or changed.")
    with scratch_stage() as stage:
        # A worker's runs keep real time.
        stage.clock.offset = timedelta()
        stage.amazon.ads.queue_time = timedelta(seconds=5)
        values = {
            "home": stage.settings.home,
            "ads": {"lookback_days": 7, "history_days": 31, "poll_interval": "3s"},
            **stage.amazon.settings(),
        }
        with local_stack(parse_settings(values), port) as stack:
            from prefect.deployments import run_deployment

            run_deployment("nightly/nightly", timeout=0)
            terminal.show("A first nightly run is starting: see Runs. To start another, see Deployments.")
            stack.serve()

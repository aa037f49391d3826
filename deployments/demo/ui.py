"""`sellerflow demo --ui`: the local stack against the sandbox, in scratch state."""

from datetime import timedelta

from deployments.demo.scratch import scratch_demo
from deployments.local.stack import local_stack
from deployments.output import terminal
from deployments.server.watchdog import while_prefect_answers
from sellerflow.settings import parse_settings
from sellerflow.settings.deployment import LOOPBACK


def run_demo_ui(port: int) -> None:
    terminal.show("sellerflow demo", "bold")
    terminal.show("All data is simulated, and goes when the demo stops. Nothing of yours is read or changed.")
    with scratch_demo() as demo:
        # A worker's runs use the real clock, so the sandbox must too.
        demo.clock.offset = timedelta()
        demo.amazon.ads.queue_time = timedelta(seconds=5)
        accounts = demo.amazon.settings(sp_api=True)["accounts"]
        for name, account in accounts.items():
            stock = demo.settings.home / f"{name}-stock.csv"
            skus = demo.amazon.sp_api.catalogue.skus(name)
            rows = (f"{sku},{quantity}\n" for quantity, sku in enumerate(skus, 20))
            stock.write_text("sku,quantity\n" + "".join(rows), encoding="utf-8")
            account["sources"] = {"inventory": {"file": stock}}
        values = {
            "home": demo.settings.home,
            "server": {"allowed_hosts": LOOPBACK},
            "feeds": {"poll_interval": "3s"},
            "ads": {"lookback_days": 7, "history_days": 31, "poll_interval": "3s"},
            # The sandbox enforces Amazon's rate limit, at which the default history would take three minutes.
            "settlements": {"history_days": 9},
            "accounts": accounts,
        }
        with local_stack(parse_settings(values), port) as stack:
            while_prefect_answers(_start_first_runs)
            stack.serve("A night and a stock feed are starting: see Runs. To start more, see Deployments.")


async def _start_first_runs() -> None:
    from prefect.deployments import arun_deployment

    for deployment in ("nightly/nightly", "feeds/feeds-inventory"):
        await arun_deployment(deployment, timeout=0)

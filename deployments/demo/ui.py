"""`sellerflow demo --ui`: the local stack against the sandbox, in scratch state."""

from datetime import timedelta

from deployments.demo.scratch import scratch_demo
from deployments.local.sandbox import TRIAL_DAYS, shop_settings, write_costs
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
        demo.amazon.ads.queue_time = demo.amazon.sp_api.reports.queue_time = timedelta(seconds=5)
        values = shop_settings(demo.amazon, demo.settings.home, TRIAL_DAYS, poll_interval="3s")
        write_costs(demo.amazon, costs := demo.settings.home / "costs.csv")
        for name, account in values["accounts"].items():
            stock = demo.settings.home / f"{name}-stock.csv"
            by_amazon = {each.product.sku for each in demo.amazon.trade.fba_stock(name, "DE")}
            skus = [sku for sku in demo.amazon.sp_api.catalogue.skus(name) if sku not in by_amazon]
            rows = (f"{sku},{quantity}\n" for quantity, sku in enumerate(skus, 20))
            stock.write_text("sku,quantity\n" + "".join(rows), encoding="utf-8")
            account["sources"] = {"inventory": {"file": stock}, "costs": {"file": costs}}
        values |= {"server": {"allowed_hosts": LOOPBACK}, "feeds": {"poll_interval": "3s"}}
        with local_stack(parse_settings(values), port) as stack:
            while_prefect_answers(_start_first_runs)
            stack.serve("A night and a stock feed are starting: see Runs. To start more, see Deployments.")


async def _start_first_runs() -> None:
    from prefect.deployments import arun_deployment

    for deployment in ("nightly/nightly", "feeds/feeds-inventory"):
        await arun_deployment(deployment, timeout=0)

"""Serve the sandbox for a user's own trials."""

import csv
import os
import shlex
import signal
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, get_args

import tomlkit

from deployments.output import terminal
from deployments.server.environment import SANDBOX_HEADER
from sellerflow.core.atomic_files import atomic_write
from sellerflow.core.durations import parse_duration
from sellerflow.errors import BadInput
from sellerflow.sandbox import Sandbox
from sellerflow.settings.accounts import OptionalSource
from sellerflow.warehouse.private import PrivatePostgres

TRIAL_DAYS = 33
"""Enough for 30 days of profit. The sandbox enforces Amazon's rate limit, so each further day takes two seconds."""


def shop_settings(amazon: Sandbox, home: Path, days: int, *, poll_interval: str) -> dict[str, Any]:
    """The tables of a settings file that pulls all that profit needs, for the last `days` days."""
    values = amazon.settings(sp_api=True)
    advertised = {profile.marketplace for profile in amazon.ads.profiles}
    for account in values["accounts"].values():
        account["ads"]["skip"] = [code for code in account["marketplaces"] if code not in advertised]
        account["pull"] = list(get_args(OptionalSource))
        if account["region"] == "na":
            # The sandbox keeps the stock of each North American store apart.
            account["fba_pools"] = account["marketplaces"]
    return {
        "home": str(home),
        "reporting_currency": "EUR",
        "ads": {"reports": ["campaigns", "products"], "history_days": days, "poll_interval": poll_interval},
        "settlements": {"history_days": days},
        # Stock cover needs two weeks of orders.
        "orders": {"history_days": 14, "poll_interval": poll_interval},
        # A payout's period opens two weeks before it closes.
        "payouts": {"history_days": days + 14},
        **values,
    }


def write_costs(amazon: Sandbox, path: Path) -> None:
    """Write a new file for `costs import`. The accounts sell the same SKUs, so the costs in euros serve for all."""
    with path.open("x", encoding="utf-8", newline="") as file:
        rows = ((sku, cost.amount, cost.currency) for sku, cost in amazon.trade.unit_costs("eu").items())
        csv.writer(file).writerows([("sku", "unit_cost", "currency"), *rows])


def serve_sandbox(out: Path, *, port: int, queue_time: str, seed: int) -> None:
    try:
        queued_for = parse_duration(queue_time)
    except ValueError as error:
        raise BadInput(f"--queue-time {error}") from None
    with ExitStack() as stack:
        try:
            if out.exists() and not out.read_bytes().startswith(SANDBOX_HEADER.encode()):
                raise BadInput(f"{out} exists and is not the sandbox's. Name another file with --out")
            amazon = stack.enter_context(Sandbox(port=port, seed=seed))
            amazon.ads.queue_time = amazon.sp_api.reports.queue_time = queued_for
            # A home of its own keeps simulated spend out of the user's private warehouse.
            # Each seed simulates a different seller, so each seed gets its own home too.
            home = out.absolute().with_name(f"{out.stem}-home") / f"seed-{seed}"
            settings = shop_settings(amazon, home, TRIAL_DAYS, poll_interval="1s")
            settings["feeds"] = {"poll_interval": "2s"}
            with atomic_write(out) as draft:
                draft.write_text(SANDBOX_HEADER + tomlkit.dumps(settings), encoding="utf-8")
            # Each seed has its own costs. A file that exists may hold the user's edits, so it is kept.
            costs = out.absolute().with_name(f"{out.stem}-costs{'' if seed == 1 else f'-{seed}'}.csv")
            with suppress(FileExistsError):
                write_costs(amazon, costs)
        except OSError as error:
            raise BadInput(
                f"cannot use {out if error.filename else f'port {port}'}: {error.strerror}"
            ) from None
        stack.callback(PrivatePostgres(home).stop)
        terminal.show(f"A simulated Amazon is listening on {amazon.url}. Stop it with Ctrl-C.")
        terminal.show("Try it from another terminal:")
        if overriding := _overriding_variables():
            terminal.show(
                f"  unset {' '.join(overriding)}   # or simulated data goes where these point", "yellow"
            )
        terminal.show(f"  export SELLERFLOW_CONFIG={shlex.quote(str(out.absolute()))}\n  sellerflow nightly")
        terminal.show(f"  sellerflow costs import {shlex.quote(str(costs))}\n  sellerflow report")
        with suppress(KeyboardInterrupt):
            signal.pause()


def _overriding_variables() -> list[str]:
    """The variables that would override the file, and point it at the user's real warehouse, server or account."""
    return sorted(
        name
        for name, value in os.environ.items()
        if value
        and name != "SELLERFLOW_CONFIG"
        and name.upper().startswith(("SELLERFLOW_", "PREFECT_API_URL"))
    )

"""Serve the sandbox for a user's own trials."""

import os
import shlex
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import tomlkit

from deployments.output import terminal
from deployments.server.environment import SANDBOX_HEADER
from sellerflow.core.atomic_files import atomic_write
from sellerflow.core.durations import parse_duration
from sellerflow.errors import BadInput
from sellerflow.sandbox import Sandbox
from sellerflow.warehouse.private import PrivatePostgres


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
            amazon.ads.queue_time = queued_for
            # A home of its own keeps simulated spend out of the user's private warehouse.
            # Each seed simulates a different seller, so each seed gets its own home too.
            home = out.absolute().with_name(f"{out.stem}-home") / f"seed-{seed}"
            settings = {
                "home": str(home),
                "ads": {"poll_interval": "1s"},
                "feeds": {"poll_interval": "2s"},
                # The sandbox enforces Amazon's rate limit, at which the default history would take three minutes.
                "settlements": {"history_days": 9},
                **amazon.settings(sp_api=True),
            }
            with atomic_write(out) as draft:
                draft.write_text(SANDBOX_HEADER + tomlkit.dumps(settings), encoding="utf-8")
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

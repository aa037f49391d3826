"""Serve the sandbox for a user's own trials."""

import shlex
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import tomlkit

from deployments import terminal
from sellerflow.durations import parse_duration
from sellerflow.errors import BadInput
from sellerflow.sandbox import Sandbox

_HEADER = "# Written by `sellerflow sandbox`, which overwrites this file. All of its data is simulated.\n"


def serve_sandbox(out: Path, *, port: int, queue_time: str, seed: int) -> None:
    try:
        queued_for = parse_duration(queue_time)
    except ValueError as error:
        raise BadInput(f"--queue-time {error}") from None
    with ExitStack() as stack:
        try:
            if out.exists() and not out.read_bytes().startswith(_HEADER.encode()):
                raise BadInput(f"{out} exists and is not the sandbox's. Name another file with --out")
            amazon = stack.enter_context(Sandbox(port=port, seed=seed))
            amazon.ads.queue_time = queued_for
            # A home of its own keeps simulated spend out of the user's private warehouse.
            home = out.absolute().with_name(f"{out.stem}-home")
            settings = {
                "home": str(home),
                "ads": {"poll_interval": "1s"},
                "feeds": {"poll_interval": "2s"},
                # At Amazon's rate, which the sandbox keeps, the default history would take three minutes.
                "settlements": {"history_days": 9},
                **amazon.settings(sp_api=True),
            }
            out.write_text(_HEADER + tomlkit.dumps(settings), encoding="utf-8")
        except OSError as error:
            raise BadInput(f"cannot use {error.filename or f'port {port}'}: {error.strerror}") from None
        terminal.show(f"A simulated Amazon is listening on {amazon.url}. Stop it with Ctrl-C.")
        terminal.show(
            f"Try it from another terminal:\n  SELLERFLOW_CONFIG={shlex.quote(str(out))} sellerflow nightly"
        )
        with suppress(KeyboardInterrupt):
            signal.pause()

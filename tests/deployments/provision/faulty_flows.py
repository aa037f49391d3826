"""Flows that fail on demand, in ways that ours do only by chance."""

import asyncio
import signal

from prefect import flow

from flows.support.states import errors_as_failed_state
from sellerflow.errors import Permanent


async def _stop():
    signal.raise_signal(signal.SIGTERM)


@flow
@errors_as_failed_state
async def waiting(place: str):
    """Gets a SIGTERM in a place where asyncio swallows the exception that the signal handler raises."""
    if place == "callback":
        asyncio.get_running_loop().call_soon(signal.raise_signal, signal.SIGTERM)
    else:
        await asyncio.gather(_stop(), return_exceptions=True)
    await asyncio.sleep(3600)


@flow
@errors_as_failed_state
async def failing(message: str, ours: bool = True):
    raise (Permanent if ours else KeyError)(message)

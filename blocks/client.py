"""Prefect's client, for our own calls to the server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from prefect import get_client
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import VariableCreate, VariableUpdate

from sellerflow.errors import Unreachable


@asynccontextmanager
async def prefect_client(seconds: float = 30) -> AsyncIterator[PrefectClient]:
    """A client with one deadline for the whole `with` block. Prefect's own timeout restarts on each of six tries.

    Raises:
        Unreachable: when the time is up.
    """
    try:
        async with asyncio.timeout(seconds), get_client() as client:
            yield client
    except TimeoutError:
        raise Unreachable(f"the Prefect server did not answer within {seconds:g} s") from None


async def set_variable(client: PrefectClient, name: str, value: Any) -> None:
    """Create or update a variable. Prefect's `Variable.aset` takes no client, and would clear the user's tags."""
    if not (variable := await client.read_variable_by_name(name)):
        await client.create_variable(VariableCreate(name=name, value=value))
    elif variable.value != value:
        await client.update_variable(VariableUpdate(name=name, value=value))

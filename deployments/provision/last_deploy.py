"""Fingerprints of what the last deploy wrote, by which the next tells an edit in the UI from a change in the file.

They are stored on the server, so that a deploy from another machine has them too. The block is a Secret, because
some of them are fingerprints of passwords.
"""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from copy import deepcopy

from prefect.blocks.system import Secret
from prefect.client.orchestration import PrefectClient
from prefect.exceptions import ObjectNotFound
from pydantic_core import to_jsonable_python

LastDeploy = dict[str, dict[str, str]]

_NAME = "sellerflow-last-deploy"


def fingerprint(value: object) -> str:
    return hashlib.sha256(json.dumps(to_jsonable_python(value), sort_keys=True).encode()).hexdigest()[:24]


@asynccontextmanager
async def open_last_deploy(client: PrefectClient) -> AsyncIterator[LastDeploy]:
    """Yield the fingerprints, and save any change on exit, even if the deploy fails half-way."""
    try:
        before: LastDeploy = json.loads(
            (await client.read_block_document_by_name(_NAME, "secret")).data["value"]
        )
    except ObjectNotFound:
        before = {}
    last_deploy = deepcopy(before)
    try:
        yield last_deploy
    finally:
        if last_deploy != before:
            await Secret(value=json.dumps(last_deploy)).asave(_NAME, overwrite=True, client=client)

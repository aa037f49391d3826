"""Deploy only the blocks to the shared Prefect server."""

from contextlib import asynccontextmanager

import pytest
from prefect import get_client
from prefect.settings import PREFECT_API_URL, temporary_settings

from deployments.provision.changes import Changes
from deployments.provision.documents import provision_blocks
from deployments.provision.last_deploy import open_last_deploy
from deployments.provision.schemas import protect_source_connectors
from sellerflow.settings import parse_settings
from tests.support.prefect.workers import Server


class Blocks(Server):
    """The shared server, with the part of a deploy that writes blocks."""

    @asynccontextmanager
    async def client(self):
        with temporary_settings({PREFECT_API_URL: str(self.base_url).rstrip("/")}):
            async with get_client() as client:
                yield client

    async def deploy(self, values):
        changes = Changes()
        async with self.client() as client, open_last_deploy(client) as last_deploy:
            settings, _ = await provision_blocks(
                client, parse_settings(values), last_deploy, changes, overwrite=False
            )
            await protect_source_connectors(client, settings, changes)
        return changes

    def data(self):
        documents = self.named("block_documents", include_secrets=True)
        return {name: each["data"] for name, each in documents.items()}


@pytest.fixture
def blocks(prefect_api):
    with Blocks(prefect_api) as blocks:
        before = blocks.named("block_documents")
        yield blocks
        for name, document in blocks.named("block_documents").items():
            if name not in before:
                blocks.delete(f"/block_documents/{document['id']}")

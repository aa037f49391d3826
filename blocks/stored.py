"""The settings as block documents on a Prefect server, and back."""

import re
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any, NamedTuple

from prefect import get_client
from prefect.blocks.core import Block
from prefect.blocks.notifications import SlackWebhook
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.objects import BlockDocument
from prefect.exceptions import PrefectHTTPStatusError
from prefect_sqlalchemy import SqlAlchemyConnector  # type: ignore[import-untyped]

from blocks.forms import ACCOUNT, SETTINGS
from blocks.warehouse import warehouse_data, warehouse_url
from sellerflow.errors import BadEdit, SettingsError
from sellerflow.settings import Settings, parse_settings
from sellerflow.warehouse.private import PrivatePostgres


class Address(NamedTuple):
    block: type[Block]
    name: str

    def __str__(self) -> str:
        return f"{self.block.get_block_type_slug()}/{self.name}"


Documents = Mapping[Address, Mapping[str, Any]]

SETTINGS_BLOCK = Address(SETTINGS.block, "sellerflow")
WAREHOUSE_BLOCK = Address(SqlAlchemyConnector, "sellerflow-warehouse")
_OURS: dict[type[Block], str] = {
    SETTINGS.block: SETTINGS_BLOCK.name,
    ACCOUNT.block: ".+",
    SqlAlchemyConnector: WAREHOUSE_BLOCK.name,
    SlackWebhook: "sellerflow-alerts-.+",
}


def account_name(block_name: str) -> str:
    return block_name.replace("--", "_")


def documents_of(settings: Settings) -> Documents:
    """The data of every block that `settings` need, secrets in clear."""
    documents = {SETTINGS_BLOCK: SETTINGS.data(settings)}
    for name, account in settings.accounts.items():
        # A block's name takes no underscore, and an account's no double dash.
        documents[Address(ACCOUNT.block, name.replace("_", "--"))] = ACCOUNT.data(account)
    if settings.database_url:
        documents[WAREHOUSE_BLOCK] = warehouse_data(settings.database_url)
    for number, url in enumerate(settings.alerts.urls, 1):
        documents[Address(SlackWebhook, f"sellerflow-alerts-{number}")] = {"url": url.get_secret_value()}
    return documents


def settings_of(documents: Documents) -> Settings:
    """Check block data as the settings file is checked.

    Raises:
        SettingsError: naming the key, and never a secret.
    """
    if SETTINGS_BLOCK not in documents:
        raise SettingsError(f"the Prefect server has no block {SETTINGS_BLOCK}. Run `sellerflow deploy`")
    try:
        values = SETTINGS.values(documents[SETTINGS_BLOCK])
        values["accounts"], urls = {}, []
        for address in sorted(documents, key=lambda address: (len(address.name), address.name)):
            if address.block is ACCOUNT.block:
                values["accounts"][account_name(address.name)] = ACCOUNT.values(documents[address])
            elif address.block is SlackWebhook:
                urls.append(documents[address].get("url"))
        values.setdefault("alerts", {})["urls"] = urls
        if WAREHOUSE_BLOCK in documents:
            values["database_url"] = warehouse_url(documents[WAREHOUSE_BLOCK])
        if not values["accounts"]:
            raise SettingsError("accounts: there is no Sellerflow Account block")
        return parse_settings(values)
    except SettingsError as error:
        raise BadEdit(
            f"{error}. Correct it under Blocks in the Prefect UI, or run `sellerflow deploy --overwrite`"
        ) from None


async def read_blocks(client: PrefectClient) -> dict[Address, BlockDocument]:
    """The server's blocks that hold settings, those added in the UI included."""
    found = {}
    for block, names in _OURS.items():
        try:
            documents = await client.read_block_documents_by_type(block.get_block_type_slug())
        except PrefectHTTPStatusError as error:
            if error.response.status_code == HTTPStatus.NOT_FOUND:
                continue
            raise
        for document in documents:
            if document.name and re.fullmatch(names, document.name):
                found[Address(block, document.name)] = document
    return found


async def settings_for_worker() -> Settings:
    async with get_client() as client:
        blocks = await read_blocks(client)
    settings = settings_of({address: document.data for address, document in blocks.items()})
    if not (settings.database_url or PrivatePostgres(settings.home).exists()):
        # Starting an empty one here would split the data, and forget which feeds were sent.
        raise SettingsError(
            f"database_url: it is not set, and this worker cannot see the private Postgres in {settings.home}. "
            "Run the worker on that machine as the same user, or set database_url and run `sellerflow deploy`"
        )
    return settings

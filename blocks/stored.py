"""Convert between the settings and the block documents on a Prefect server."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from prefect.blocks.core import Block
from prefect.blocks.notifications import SlackWebhook
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import BlockDocumentUpdate
from prefect.client.schemas.objects import BlockDocument
from prefect.exceptions import PrefectHTTPStatusError
from prefect_sqlalchemy import SqlAlchemyConnector  # type: ignore[import-untyped]
from psycopg.conninfo import conninfo_to_dict
from pydantic import SecretStr

from blocks import log
from blocks.channels import check_channel_url
from blocks.client import prefect_client
from blocks.forms import ACCOUNT, SETTINGS
from sellerflow.errors import BadBlock, SettingsError
from sellerflow.settings import Settings, parse_settings
from sellerflow.settings.origin import ANY_ACCOUNT, ChannelBlock, Origin, Unusable
from sellerflow.warehouse.private import PrivatePostgres


class BlockAddress(NamedTuple):
    block: type[Block]
    name: str

    def __str__(self) -> str:
        return f"{self.block.get_block_type_slug()}/{self.name}"


Data = Mapping[str, Any]
Documents = Mapping[BlockAddress, Data]

SETTINGS_BLOCK = BlockAddress(SETTINGS.block, "sellerflow")
WAREHOUSE_BLOCK = BlockAddress(SqlAlchemyConnector, "sellerflow-warehouse")
_FIX = "Correct it under Blocks in the Prefect UI, or run `sellerflow deploy --overwrite`"
_BLOCK_NAME_PATTERNS: dict[type[Block], str] = {
    SETTINGS.block: SETTINGS_BLOCK.name,
    ACCOUNT.block: ".+",
    SqlAlchemyConnector: WAREHOUSE_BLOCK.name,
    SlackWebhook: "sellerflow-alerts-.+",
}
_COMPONENTS = {
    "username": "user",
    "password": "password",
    "database": "dbname",
    "host": "host",
    "port": "port",
}


def account_name(block_name: str) -> str:
    return block_name.replace("--", "_")


def documents_of(settings: Settings) -> Documents:
    """The data of every block that `settings` need, secrets in clear."""
    documents = {SETTINGS_BLOCK: SETTINGS.data(settings)}
    for name, account in settings.accounts.items():
        documents[account_block(name)] = ACCOUNT.data(account)
    if settings.database_url:
        documents[WAREHOUSE_BLOCK] = _warehouse_data(settings.database_url)
    for number, url in enumerate(settings.alerts.urls, 1):
        documents[BlockAddress(SlackWebhook, f"sellerflow-alerts-{number}")] = {"url": url.get_secret_value()}
    return documents


def _warehouse_data(url: SecretStr) -> dict[str, Any]:
    """The warehouse's block, with the password in clear. It has components, since the UI does not mask a URL."""
    rest = {name: str(value) for name, value in conninfo_to_dict(url.get_secret_value()).items()}
    components: dict[str, Any] = {"driver": "postgresql+psycopg"}
    # SQLAlchemy takes a list of hosts only in the query.
    several = "," in rest.get("host", "") + rest.get("port", "")
    for component, name in _COMPONENTS.items():
        if name in rest and not (several and name in ("host", "port")):
            value = rest.pop(name)
            components[component] = int(value) if name == "port" and value.isdecimal() else value
    return {"connection_info": components | ({"query": rest} if rest else {})}


def _warehouse_url(data: Data) -> str:
    info = data.get("connection_info")
    if not (info.get("driver") if isinstance(info, Mapping) else info):
        raise SettingsError("database_url: its block has been emptied, which `sellerflow deploy` undoes")
    if not isinstance(info, Mapping):
        return str(info)
    parts = {name: info[component] for component, name in _COMPONENTS.items() if info.get(component)}
    parts |= (info.get("query") or {}) | (data.get("connect_args") or {})
    return f"{info.get('driver')}://?{urlencode(parts, quote_via=quote)}"


def account_block(name: str) -> BlockAddress:
    # A block's name may not hold an underscore. An account's never holds a double dash, so this can be reversed.
    return BlockAddress(ACCOUNT.block, name.replace("_", "--"))


def usable_settings(documents: Documents) -> Settings:
    """Validate block data like a settings file. Bad accounts and channels are listed in the result's `origin`.

    Raises:
        SettingsError: if a block that every run needs is bad. It names the block and the key, and shows no secret.
    """
    if SETTINGS_BLOCK not in documents:
        raise SettingsError(f"the Prefect server has no block {SETTINGS_BLOCK}. Run `sellerflow deploy`")
    reading = SETTINGS_BLOCK
    try:
        parse_settings(values := SETTINGS.values(documents[reading]))
        if WAREHOUSE_BLOCK in documents:
            reading = WAREHOUSE_BLOCK
            parse_settings(values := values | {"database_url": _warehouse_url(documents[reading])})
    except SettingsError as error:
        raise BadBlock(f"{_describe_fault(reading, error)}. {_FIX}") from None
    blocks = {account_name(at.name): data for at, data in documents.items() if at.block is ACCOUNT.block}
    if not blocks:
        raise BadBlock("accounts: there is no Sellerflow Account block. Run `sellerflow deploy`")
    accounts, unusable = _usable_accounts(values, blocks)
    settings = parse_settings(values | {"accounts": dict(sorted(accounts.items()))})

    channels: dict[SecretStr, ChannelBlock] = {}
    for address in sorted(documents, key=lambda address: (len(address.name), address.name)):
        if address.block is SlackWebhook:
            url, fault = check_channel_url(documents[address].get("url"))
            channels.setdefault(SecretStr(url), ChannelBlock(str(address), fault))
    alerts = settings.alerts.model_copy(update={"urls": list(channels)})
    origin = Origin(_blocks_by_key(documents, blocks), tuple(channels.values()), unusable)
    return settings.model_copy(update={"alerts": alerts}).with_origin(origin)


def _usable_accounts(others: Data, blocks: Mapping[str, Data]) -> tuple[dict[str, Data], dict[str, Unusable]]:
    """Keep every valid part of the account blocks, so that a mistake stops only the work that needs that part.

    `others` is the rest of the settings. If two accounts clash, the later one is left out.
    """
    # Adding the accounts one by one validates each many times, so it is only for finding a mistake.
    with suppress(SettingsError):
        whole: dict[str, Data] = {name: ACCOUNT.values(data) for name, data in blocks.items()}
        parse_settings({**others, "accounts": whole})
        return whole, {}
    accounts: dict[str, Data] = {}
    unusable = {}

    def try_add(name: str, data: Data) -> str:
        """Add the account if `data` is valid. Otherwise return the error."""
        try:
            values = ACCOUNT.values(data)
            parse_settings({**others, "accounts": accounts | {name: values}})
        except SettingsError as error:
            return str(error)
        accounts[name] = values
        return ""

    for name, data in blocks.items():
        if not (error := try_add(name, data)):
            continue
        # Start from the keys outside the optional tables, then add each table that keeps the account valid.
        tables: dict[str, dict[str, Any]] = {}
        for key, value in ACCOUNT.filled_inputs(data).items():
            tables.setdefault(ACCOUNT.optional_table(key), {})[key] = value
        usable = tables.pop("", {})
        if not try_add(name, usable):
            for table in list(tables):
                if not try_add(name, usable | tables[table]):
                    usable |= tables.pop(table)
        unusable[name] = Unusable(_describe_fault(account_block(name), error), _FIX, tuple(tables))
    return accounts, unusable


def strict_settings(documents: Documents) -> Settings:
    """Like `usable_settings`, but a bad account raises too."""
    settings = usable_settings(documents)
    if unusable := settings.origin.unusable:
        raise BadBlock("\n".join(map(str, unusable.values())))
    return settings


def faults_of(settings: Settings) -> dict[str, str]:
    """What is wrong and how to correct it, by block."""
    origin = settings.origin
    return {str(account_block(name)): str(unusable) for name, unusable in origin.unusable.items()} | {
        block: f"{_describe_fault(block, fault)}. {_FIX}" for block, fault in origin.channels if fault
    }


def _describe_fault(block: object, error: object) -> str:
    return f"the block {block} cannot be used: {error}"


def _blocks_by_key(documents: Documents, accounts: Collection[str]) -> dict[str, str]:
    """The block that holds each key. One-word keys such as home are left out, as they also occur in sentences."""
    blocks = dict.fromkeys(SETTINGS.keys, str(SETTINGS_BLOCK))
    blocks |= {key: ANY_ACCOUNT for key in ACCOUNT.keys if "." not in key}
    blocks |= {f"accounts.{name}": str(account_block(name)) for name in accounts}
    blocks[ANY_ACCOUNT] = str(account_block(next(iter(accounts)) if len(accounts) == 1 else "NAME"))
    blocks["alerts.urls"] = str(BlockAddress(SlackWebhook, "sellerflow-alerts-N"))
    if WAREHOUSE_BLOCK in documents:
        blocks["database_url"] = str(WAREHOUSE_BLOCK)
    return {key: block for key, block in blocks.items() if not key.isalpha()}


async def read_blocks(client: PrefectClient) -> dict[BlockAddress, BlockDocument]:
    """The server's blocks that hold settings, those added in the UI included, the oldest first."""
    found = {}
    for block, names in _BLOCK_NAME_PATTERNS.items():
        try:
            documents = await client.read_block_documents_by_type(block.get_block_type_slug())
        except PrefectHTTPStatusError as error:
            if error.response.status_code == HTTPStatus.NOT_FOUND:
                continue
            raise
        for document in documents:
            if document.name and re.fullmatch(names, document.name):
                found[BlockAddress(block, document.name)] = document
    return dict(sorted(found.items(), key=lambda item: str(item[1].created)))


async def normalise_channels(client: PrefectClient, blocks: Mapping[BlockAddress, BlockDocument]) -> None:
    """Rewrite each URL typed in the UI that an automation would misread, or would write to the server's log."""
    for address, document in blocks.items():
        if address.block is not SlackWebhook:
            continue
        if (url := check_channel_url(document.data.get("url")).url) and url != document.data["url"]:
            update = BlockDocumentUpdate(data={"url": url}, merge_existing_data=True)
            try:
                await client.update_block_document(document.id, update)
                document.data["url"] = url
            except PrefectHTTPStatusError as error:
                status = error.response.status_code
                log.warning("The block %s could not be saved: the server answered %d", address, status)


async def settings_for_worker(*, alerts: bool = True) -> Settings:
    """The settings that the server's blocks hold. With `alerts` false, the channel blocks are ignored."""
    async with prefect_client() as client:
        blocks = await read_blocks(client)
        blocks = {at: block for at, block in blocks.items() if alerts or at.block is not SlackWebhook}
        await normalise_channels(client, blocks)
    settings = usable_settings({address: document.data for address, document in blocks.items()})
    if not (settings.database_url or PrivatePostgres(settings.home).exists()):
        # A new private Postgres here would split the data in two, and would not know which feeds were sent.
        raise SettingsError(
            f"database_url: it is not set, and this worker cannot see the private Postgres in {settings.home}. "
            "Run the worker on that machine as the same user, or set database_url and run `sellerflow deploy`"
        )
    return settings

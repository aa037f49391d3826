"""Save the settings as blocks, key by key, around whatever was edited in the UI.

Whole blocks would not do: to rotate a token, one would have to overwrite a feed_mode switched off in the UI.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any
from uuid import UUID

from prefect.blocks.notifications import SlackWebhook
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import BlockDocumentCreate, BlockDocumentUpdate
from prefect.client.schemas.objects import BlockDocument

from blocks.forms import ACCOUNT
from blocks.stored import SETTINGS_BLOCK, WAREHOUSE_BLOCK, Address, documents_of, read_blocks, settings_of
from deployments.provision.changes import Changes
from deployments.provision.ledger import Ledger, fingerprint
from sellerflow.errors import SettingsError
from sellerflow.settings import Settings
from sellerflow.warehouse.private import PrivatePostgres

Flat = dict[str, Any]

# The UI writes these defaults of Prefect's own blocks on any save.
_UNSET = {"notify_type": "info", "fetch_size": 1, "allow_private_urls": True, "connect_args": {}}
_COMPONENTS = "connection_info"


def _flat(address: Address, data: Mapping[str, Any]) -> Flat:
    flat = ACCOUNT.filled(data) if address.block is ACCOUNT.block else dict(data)
    if isinstance(flat.get(_COMPONENTS), Mapping):
        flat |= {f"{_COMPONENTS}.{name}": value for name, value in flat.pop(_COMPONENTS).items() if value}
    return {key: value for key, value in flat.items() if value not in (None, "", _UNSET.get(key))}


def _nested(flat: Flat) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, value in flat.items():
        *tables, last = key.split(".")
        # A URL typed over the components in the UI stands for them all.
        if not (tables and tables[0] in flat):
            reduce(lambda parent, part: parent.setdefault(part, {}), tables, data)[last] = value
    return data


def _merge(wanted: Flat, stored: Flat, written: Mapping[str, str]) -> tuple[Flat, list[str]]:
    """The file's values with the edits laid over them, and the keys in which the two differ."""
    edited = [
        key
        for key in dict.fromkeys([*wanted, *stored])
        if stored.get(key) != wanted.get(key)
        and fingerprint(stored.get(key)) != written.get(key, fingerprint(None))
    ]
    if edited and not wanted:
        return stored, edited
    merged = wanted | {key: stored.get(key) for key in edited}
    return {key: value for key, value in merged.items() if value is not None}, edited


async def provision_blocks(
    client: PrefectClient, settings: Settings, ledger: Ledger, changes: Changes, *, overwrite: bool
) -> tuple[Settings, dict[str, UUID]]:
    """Returns the settings that the blocks now hold, and the alert channels' blocks by name.

    Raises:
        SettingsError: before any write, if the edits in the UI and the file do not make valid settings together.
    """
    wanted = {address: _flat(address, data) for address, data in documents_of(settings).items()}
    blocks = await read_blocks(client)
    merged = dict(wanted)
    for address, block in blocks.items():
        if overwrite:
            merged.setdefault(address, {})
            continue
        stored, written = _flat(address, block.data), ledger.get(str(address), {})
        merged[address], edited = _merge(wanted.get(address, {}), stored, written)
        if edited:
            keys = [key.replace("__", ".") for key in edited]
            changes.kept[str(address)] = keys if address in wanted else ["the whole block"]
    effective = settings_of({address: _nested(flat) for address, flat in merged.items() if flat})
    _keep_the_warehouse(effective, blocks)

    channels = {}
    for address, flat in merged.items():
        if flat:
            block_id = await _save(client, address, flat, blocks.get(address), changes)
            if address.block is SlackWebhook:
                channels[address.name] = block_id
        else:
            await client.delete_block_document(blocks[address].id)
            changes.note("Removed", "block", str(address))
        if address in wanted:
            ledger[str(address)] = {key: fingerprint(value) for key, value in wanted[address].items()}
        else:
            ledger.pop(str(address), None)
    return effective, dict(sorted(channels.items()))


def _keep_the_warehouse(settings: Settings, blocks: Mapping[Address, BlockDocument]) -> None:
    """A variable missing from one shell must not move the workers to a new, empty database."""
    if settings.database_url or SETTINGS_BLOCK not in blocks:
        return
    if WAREHOUSE_BLOCK in blocks:
        raise SettingsError(
            f"database_url: it is not set, but the workers use the database in {WAREHOUSE_BLOCK}. "
            "Set it, or delete that block in the Prefect UI to move them to a private Postgres"
        )
    home = blocks[SETTINGS_BLOCK].data.get("home")
    if home != str(settings.home) and not PrivatePostgres(settings.home).exists():
        raise SettingsError(
            f"home: the workers use the private Postgres in {home}, and {settings.home} has none. "
            "Set SELLERFLOW_HOME to the first, or run `sellerflow db url` to create one in the second"
        )


async def _save(
    client: PrefectClient, address: Address, flat: Flat, stored: BlockDocument | None, changes: Changes
) -> UUID:
    block = address.block
    await block.aregister_type_and_schema(client=client)
    schema_id, type_id = block._block_schema_id, block._block_type_id
    assert schema_id and type_id
    if not stored:
        new = BlockDocumentCreate(
            name=address.name, data=_nested(flat), block_schema_id=schema_id, block_type_id=type_id
        )
        changes.note("Created", "block", str(address))
        return (await client.create_block_document(new)).id
    if flat != _flat(address, stored.data) or schema_id != stored.block_schema_id:
        update = BlockDocumentUpdate(data=_nested(flat), block_schema_id=schema_id, merge_existing_data=False)
        await client.update_block_document(stored.id, update)
        changes.note("Updated", "block", str(address))
    return stored.id

"""Save the settings as block documents, key by key, keeping what the user edited in the UI.

If blocks were saved whole, rotating a token would also overwrite a feed_mode that was switched off in the UI.
"""

from collections.abc import Mapping
from contextlib import suppress
from uuid import UUID

from prefect.blocks.core import Block
from prefect.blocks.notifications import SlackWebhook
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import BlockDocumentCreate, BlockDocumentUpdate
from prefect.client.schemas.objects import BlockDocument, BlockSchema

from blocks.forms import ACCOUNT
from blocks.stored import (
    SETTINGS_BLOCK,
    WAREHOUSE_BLOCK,
    BlockAddress,
    Documents,
    documents_of,
    faults_of,
    normalise_channels,
    read_blocks,
    strict_settings,
    usable_settings,
)
from deployments.provision.changes import Changes
from deployments.provision.last_deploy import LastDeploy, fingerprint
from deployments.provision.merging import Flat, block_data, flatten, merge
from deployments.provision.schemas import register_schema
from sellerflow.errors import BadBlock, SettingsError
from sellerflow.settings import Settings
from sellerflow.warehouse.private import PrivatePostgres


async def provision_blocks(
    client: PrefectClient, settings: Settings, last_deploy: LastDeploy, changes: Changes, *, overwrite: bool
) -> tuple[Settings, dict[str, UUID]]:
    """Returns the settings that the blocks now hold, and the alert channels' blocks by name.

    Raises:
        SettingsError: before any write, if the edits in the UI and the file would together break a working block.
    """
    wanted = {address: flatten(address, data) for address, data in documents_of(settings).items()}
    blocks = await read_blocks(client)
    await normalise_channels(client, blocks)
    merged: dict[BlockAddress, Flat] = {address: {} for address in blocks} | wanted
    for address, block in () if overwrite else blocks.items():
        stored, written = flatten(address, block.data), last_deploy.get(str(address), {})
        merged[address], edited, restored, replaced = merge(address, wanted.get(address, {}), stored, written)
        if edited:
            changes.kept[str(address)] = edited if address in wanted else ["the whole block"]
        if restored:
            changes.restored[str(address)] = restored
        if replaced:
            changes.replaced[str(address)] = replaced
    try:
        effective = _effective_settings(merged, wanted, blocks, changes)
    except BadBlock as error:
        raise BadBlock(f"nothing was deployed. With this file and the edits in the UI, {error}") from None
    require_same_warehouse(effective, blocks)

    channels = {}
    schemas: dict[type[Block], BlockSchema] = {}
    for address, flat in merged.items():
        if flat:
            # Every account has the same form. The schema of one of Prefect's own types depends on the data.
            if not (address.block is ACCOUNT.block and address.block in schemas):
                schemas[address.block] = await register_schema(
                    client, address.block, block_data(address, flat)
                )
            block_id = await _save(
                client, address, flat, schemas[address.block], blocks.get(address), changes
            )
            if address.block is SlackWebhook:
                channels[address.name] = block_id
        else:
            await client.delete_block_document(blocks[address].id)
            changes.add("Removed", "block", str(address))
        if address in wanted:
            last_deploy[str(address)] = {key: fingerprint(value) for key, value in wanted[address].items()}
        else:
            last_deploy.pop(str(address), None)
    return effective, dict(sorted(channels.items()))


def _effective_settings(
    merged: Mapping[BlockAddress, Flat],
    wanted: Mapping[BlockAddress, Flat],
    blocks: Mapping[BlockAddress, BlockDocument],
    changes: Changes,
) -> Settings:
    """The settings to provision for. An account whose block was invalid, and still is, has the file's values."""
    faults = faults_of(usable_settings(_documents(merged)))
    with suppress(SettingsError):
        before = faults_of(usable_settings({address: block.data for address, block in blocks.items()}))
        faults = {block: fault for block, fault in faults.items() if block in before}
    changes.unusable += faults.values()
    bad = [address for address in merged if address.block is ACCOUNT.block and str(address) in faults]
    return strict_settings(_documents({**merged, **{address: wanted.get(address, {}) for address in bad}}))


def _documents(flats: Mapping[BlockAddress, Flat]) -> Documents:
    return {address: block_data(address, flat) for address, flat in flats.items() if flat}


def require_same_warehouse(settings: Settings, blocks: Mapping[BlockAddress, BlockDocument]) -> None:
    """Refuse settings that would move the workers to an empty database, as a missing variable in one shell could."""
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
    client: PrefectClient,
    address: BlockAddress,
    flat: Flat,
    schema: BlockSchema,
    stored: BlockDocument | None,
    changes: Changes,
) -> UUID:
    data = block_data(address, flat)
    assert schema.block_type_id
    if not stored:
        new = BlockDocumentCreate(
            name=address.name, data=data, block_schema_id=schema.id, block_type_id=schema.block_type_id
        )
        changes.add("Created", "block", str(address))
        return (await client.create_block_document(new)).id
    if flat != flatten(address, stored.data) or schema.id != stored.block_schema_id:
        update = BlockDocumentUpdate(data=data, block_schema_id=schema.id, merge_existing_data=False)
        await client.update_block_document(stored.id, update)
        changes.add("Updated", "block", str(address))
    return stored.id

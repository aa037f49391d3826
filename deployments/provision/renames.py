"""Rename an account's block, limit and variable on the Prefect server. Each step can be interrupted and repeated."""

from collections.abc import Mapping
from contextlib import suppress

from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import (
    BlockDocumentCreate,
    BlockDocumentUpdate,
    GlobalConcurrencyLimitUpdate,
    VariableCreate,
)
from prefect.client.schemas.objects import BlockDocument
from prefect.exceptions import ObjectNotFound

from blocks.forms import ACCOUNT
from blocks.stored import account_block, account_name, read_blocks
from deployments.provision.changes import Changes
from deployments.provision.documents import require_same_warehouse
from deployments.provision.last_deploy import fingerprint, open_last_deploy
from sellerflow.accounts.names import read_names
from sellerflow.errors import BadInput
from sellerflow.feeds.send.ceiling import limit_name
from sellerflow.runtime import open_runtime
from sellerflow.settings import Settings

_SELLER = ("region", "seller_id")


async def finish_renames(client: PrefectClient, settings: Settings, changes: Changes) -> None:
    """Finish any rename that could not reach this server, or the deploy would lose the old block's edits.

    Raises:
        SettingsError: if the settings name an account differently from the warehouse.
    """
    blocks = await _account_blocks(client)
    async with open_last_deploy(client) as last_deploy:
        names_in_settings = {
            name: _name_in_settings(settings, block, last_deploy.get(str(account_block(name))))
            for name, block in blocks.items()
        }
    if not (pending := {old: new for old, new in names_in_settings.items() if new and new != old}):
        return
    # `open_runtime` refuses a name that the rows are not stored under.
    async with open_runtime(settings) as runtime:
        retired = {each.name for each in (await read_names(runtime.warehouse)).values() if each.renamed_to}
    # If a seller has a second block that no rename explains, the user made it, and it must not replace the first.
    pending = {
        old: new for old, new in pending.items() if old in retired or names_in_settings.get(new) != new
    }
    while pending:
        old = min(pending, key=lambda name: pending[name] in pending)
        if (new := pending.pop(old)) in pending:
            # Two accounts swapped names, so move one through a temporary name.
            pending[f"{old}-renaming"], new = new, f"{old}-renaming"
        await rename_on_server(client, old, new, changes)


def _name_in_settings(
    settings: Settings, block: BlockDocument, deployed: Mapping[str, str] | None
) -> str | None:
    """The name in the settings of the seller that a block was deployed for, ignoring later edits in the UI."""
    seller = [deployed.get(key) for key in _SELLER] if deployed else [*map(fingerprint, _seller(block))]
    for name, account in settings.accounts.items():
        if seller == [fingerprint(getattr(account, key)) for key in _SELLER]:
            return name
    return None


async def has_block(client: PrefectClient, settings: Settings, old: str, new: str) -> bool:
    """Whether this server runs the account, under either name.

    Raises:
        BadInput: if the new name is another account's, or the workers use another database than `settings`.
    """
    blocks = await _account_blocks(client)
    if old in blocks and new in blocks and _seller(blocks[old]) != _seller(blocks[new]):
        raise BadInput(
            f"there is an account {new} already, in the block {account_block(new)}. Choose another name"
        )
    if found := old in blocks or new in blocks:
        require_same_warehouse(settings, await read_blocks(client))
    return found


async def rename_on_server(client: PrefectClient, old: str, new: str, changes: Changes) -> None:
    """Delete the old block last, because `finish_renames` detects an unfinished rename by that block."""
    await _move_limit(client, limit_name(old), limit_name(new), changes)
    blocks = await _account_blocks(client)
    if not (block := blocks.get(old)):
        return
    async with open_last_deploy(client) as last_deploy:
        if (written := last_deploy.pop(str(account_block(old)), None)) is not None:
            last_deploy[str(account_block(new))] = written
    # Prefect cannot rename a block, so copy it.
    if not (copy := blocks.get(new)):
        await client.create_block_document(
            BlockDocumentCreate(
                name=account_block(new).name,
                data=block.data,
                block_schema_id=block.block_schema_id,
                block_type_id=block.block_type_id,
            )
        )
    elif _seller(copy) != _seller(block) or (block.updated and copy.updated and block.updated > copy.updated):
        update = BlockDocumentUpdate(
            data=block.data, block_schema_id=block.block_schema_id, merge_existing_data=False
        )
        await client.update_block_document(copy.id, update)
    await client.delete_block_document(block.id)
    changes.add("Renamed", "block", f"{account_block(old)} to {account_block(new).name}")


async def _move_limit(client: PrefectClient, old: str, new: str, changes: Changes) -> None:
    """Rename the limit, which keeps its count and edits, and the variable that records what we last set it to."""
    if variable := await client.read_variable_by_name(old):
        with suppress(ObjectNotFound):
            await client.delete_variable_by_name(new)
        await client.create_variable(VariableCreate(name=new, value=variable.value, tags=variable.tags))
        await client.delete_variable_by_name(old)
    with suppress(ObjectNotFound):
        await client.read_global_concurrency_limit_by_name(old)
        with suppress(ObjectNotFound):
            await client.delete_global_concurrency_limit_by_name(new)
        await client.update_global_concurrency_limit(old, GlobalConcurrencyLimitUpdate(name=new))
        changes.add("Renamed", "limit", f"{old} to {new}")


async def _account_blocks(client: PrefectClient) -> dict[str, BlockDocument]:
    blocks = await read_blocks(client)
    return {account_name(at.name): block for at, block in blocks.items() if at.block is ACCOUNT.block}


def _seller(block: BlockDocument) -> list[object]:
    return [block.data.get(key) for key in _SELLER]

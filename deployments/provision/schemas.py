"""Give each block a schema whose form keeps the stored values.

In Prefect's V2 UI, every form after the first in a browser tab resets each input that has a `default`, and empties
each table with free keys. Our own block types have neither. A block of one of Prefect's types keeps its type and
data, so that it still loads, but gets a copy of that type's schema without those two features.
"""

from collections.abc import Mapping
from typing import Any

from prefect.blocks.core import Block
from prefect.client.orchestration import PrefectClient
from prefect.client.schemas.actions import BlockDocumentUpdate, BlockSchemaCreate
from prefect.client.schemas.objects import BlockSchema
from prefect.exceptions import ObjectNotFound
from prefect_sqlalchemy import SqlAlchemyConnector  # type: ignore[import-untyped]

from blocks.forms import FORMS
from blocks.stored import BlockAddress
from deployments.provision.changes import Changes
from sellerflow.settings import Settings

Schema = dict[str, Any]

# A table needs one named input at least, or the UI takes it for a table with free keys.
_USUAL_KEYS: Schema = {"query": {"sslmode": ""}, "connect_args": {"connect_timeout": 0}}
_URL_HELP = "A whole Slack or Discord webhook as pasted, or an Apprise URL such as jsons://HOST/PATH."
_TYPES = {bool: "boolean", int: "integer", float: "number"}


async def register_schema(client: PrefectClient, block: type[Block], data: Mapping[str, Any]) -> BlockSchema:
    """Register and return the schema for a block that holds `data`. The server reuses an identical one."""
    await block.aregister_type_and_schema(client=client)
    own = block._to_block_schema(block._block_type_id)

    async def register(fields: Schema, version: str) -> BlockSchema:
        return await client.create_block_schema(
            BlockSchemaCreate(
                fields=fields, block_type_id=own.block_type_id, capabilities=own.capabilities, version=version
            )
        )

    if block in FORMS:
        return await register(own.fields, own.version)
    schema = await register(_safe_fields(own.fields, data), own.version)
    # The UI makes new blocks from a type's newest schema, so register Prefect's own again, for the user's blocks.
    await register(own.fields, f"{own.version}+{schema.checksum[-8:]}")
    return schema


async def protect_source_connectors(client: PrefectClient, settings: Settings, changes: Changes) -> None:
    """Give such a schema to the connector blocks that feed sources name. They are the user's, so leave their data."""
    sources = [source for account in settings.accounts.values() for _, source in account.sources if source]
    for name in sorted({source.block for source in sources if source.block}):
        try:
            stored = await client.read_block_document_by_name(name, SqlAlchemyConnector.get_block_type_slug())
        except ObjectNotFound:
            continue
        # An update without data would cut the links to other blocks.
        if stored.block_document_references:
            continue
        schema = await register_schema(client, SqlAlchemyConnector, stored.data)
        if schema.id != stored.block_schema_id:
            update = BlockDocumentUpdate(data={}, block_schema_id=schema.id, merge_existing_data=True)
            await client.update_block_document(stored.id, update)
            changes.add("Updated", "form", str(BlockAddress(SqlAlchemyConnector, name)))


def _safe_fields(fields: Schema, data: Mapping[str, Any]) -> Schema:
    components = data.get("connection_info")
    values = {**data, **(components if isinstance(components, Mapping) else {})}

    def safe_input(name: str, schema: Schema) -> Schema:
        schema = {word: value for word, value in schema.items() if word != "default"}
        if name in _USUAL_KEYS:
            # The V1 UI drops the keys that have no input, so each stored one gets its own.
            del schema["anyOf"]
            schema |= _input_for(_USUAL_KEYS[name] | (values.get(name) or {}))
        return schema | ({"description": _URL_HELP} if name == "url" else {})

    def safe_table(table: Schema) -> Schema:
        inputs = {name: safe_input(name, each) for name, each in table.get("properties", {}).items()}
        return table | {"properties": inputs} if inputs else table

    definitions = {name: safe_table(each) for name, each in fields.get("definitions", {}).items()}
    return safe_table(fields) | ({"definitions": definitions} if definitions else {})


def _input_for(value: object) -> Schema:
    if isinstance(value, Mapping):
        inputs = {name: {"title": name, **_input_for(each)} for name, each in value.items()}
        return {"type": "object", "properties": inputs}
    if isinstance(value, list):
        return {"type": "array", "items": _input_for(next(iter(value), ""))}
    return {"type": _TYPES.get(type(value), "string")}

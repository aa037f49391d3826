"""The settings and account blocks, whose forms are made from the settings' model.

A form is flat, one input for each key of the file, because the UI draws an optional table as tabs and
cannot mask a secret inside a list. Block data joins a key's parts with two underscores, as the environment does.

No input has a `default` in its schema, and none is a table with free keys. That avoids a bug in Prefect's V2 UI: every
form after the first in a browser tab replaces such an input's stored value with the default, or with an empty table.
"""

import json
from abc import ABC
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from prefect.blocks.core import Block
from pydantic import BaseModel, Field, SecretStr, TypeAdapter, ValidationError, WithJsonSchema, create_model
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from blocks.help_text import help_text
from sellerflow.errors import SettingsError
from sellerflow.settings import Account, Settings

_SCHEMA_KEYWORDS = ("type", "enum", "items", "minimum", "maximum")


def _allowed_types(annotation: Any) -> list[Any]:
    """The types that an annotation allows, None aside."""
    if get_origin(annotation) is Annotated:
        return _allowed_types(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for part in get_args(annotation) for choice in _allowed_types(part)]
    return [] if annotation is type(None) else [annotation]


def _table_model(annotation: Any) -> type[BaseModel] | None:
    kind, *others = _allowed_types(annotation)
    return kind if not others and isinstance(kind, type) and issubclass(kind, BaseModel) else None


def _holds_secret(annotation: Any) -> bool:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return any(_holds_secret(field.annotation) for field in annotation.model_fields.values())
    return annotation is SecretStr or any(map(_holds_secret, get_args(annotation)))


def _reveal_secrets(value: object) -> object:
    if isinstance(value, SecretStr):
        return value.get_secret_value()
    if isinstance(value, dict):
        return {name: _reveal_secrets(each) for name, each in value.items()}
    return [_reveal_secrets(each) for each in value] if isinstance(value, list | tuple | set) else value


@dataclass(frozen=True)
class _Key:
    path: tuple[str, ...]
    field: FieldInfo
    help: str
    optional_table: tuple[str, ...]
    """The path of the optional table that contains this key, or empty."""

    @property
    def name(self) -> str:
        return "__".join(self.path)

    @property
    def is_json_secret(self) -> bool:
        """A list or table with secrets in it is kept as one secret, in JSON."""
        return self.is_secret and _allowed_types(self.field.annotation) != [SecretStr]

    @cached_property
    def is_secret(self) -> bool:
        return _holds_secret(self.field.annotation)

    @cached_property
    def schema(self) -> dict[str, Any]:
        return (
            {"type": "string", "format": "password"}
            if self.is_secret
            else _flatten_schema(self._adapter.json_schema())
        )

    @property
    def is_free_table(self) -> bool:
        """A table whose keys the user chooses is kept as text, in JSON."""
        return self.schema.get("type") == "object"

    @cached_property
    def default(self) -> object:
        if self.field.is_required() or self.is_secret:
            return None
        return self._adapter.dump_python(self.field.get_default(call_default_factory=True), mode="json")

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.field.rebuild_annotation())

    def read(self, table: BaseModel) -> object:
        value: object = table
        for part in self.path:
            if (value := getattr(value, part)) is None:
                return None
        if not self.is_secret:
            return self._adapter.dump_python(value, mode="json")
        revealed = to_jsonable_python(_reveal_secrets(self._adapter.dump_python(value)))
        return json.dumps(revealed) if self.is_json_secret else revealed

    def normalise(self, value: object) -> object:
        """Make equal values compare equal, whoever saved them. A browser, for one, writes 2.0 as 2."""
        if self.is_free_table and isinstance(value, str):
            with suppress(ValueError):
                return json.loads(value)
        return float(value) if self.schema.get("type") == "number" and isinstance(value, int) else value

    def form_field(self, position: int) -> tuple[Any, Any]:
        """The key as a block's field. The block accepts any value, and each run validates it like the file's."""
        schema = {"type": "string"} if self.is_free_table else self.schema
        kind = SecretStr | None if self.is_secret else Any
        help_ = [self.help]
        if self.is_json_secret or self.is_free_table:
            help_.append("Write it as JSON.")
        if self.default not in (None, [], {}):
            help_.append(f"Default: {json.dumps(self.default)}.")
        options: dict[str, Any] = {"title": ".".join(self.path), "description": " ".join(help_)}
        if self.optional_table or not self.field.is_required():
            # Unlike a default, a factory stays out of the schema.
            options["default_factory"] = lambda: None if self.optional_table else self.default
        return Annotated[kind, WithJsonSchema(schema)], Field(
            **options, json_schema_extra={"position": position}
        )


def _flatten_schema(schema: dict[str, Any], definitions: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A JSON schema without the references and alternatives that the UI would draw as tabs."""
    definitions = definitions or schema.get("$defs", {})
    if "$ref" in schema:
        return _flatten_schema(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    if "anyOf" in schema:
        kinds = [kind for kind in schema["anyOf"] if kind.get("type") != "null"]
        # A decimal is a number or text, and text keeps its digits.
        return _flatten_schema(
            next((kind for kind in kinds if kind.get("type") == "string"), kinds[0]), definitions
        )
    plain = {word: schema[word] for word in _SCHEMA_KEYWORDS if word in schema}
    if "const" in schema:
        plain["enum"] = [schema["const"]]
    if "items" in plain:
        plain["items"] = _flatten_schema(plain["items"], definitions)
    return plain


def _keys(
    model: type[BaseModel], path: tuple[str, ...] = (), optional: tuple[str, ...] = ()
) -> Iterator[_Key]:
    for name, field in model.model_fields.items():
        if table := _table_model(field.annotation):
            yield from _keys(
                table, (*path, name), optional or ((*path, name) if field.default is None else ())
            )
        else:
            yield _Key((*path, name), field, help_text(model, name), optional)


class Form:
    """One table of the settings as a block type, and its values as that block's data."""

    def __init__(self, base: type[Block], model: type[BaseModel], *excluded: str) -> None:
        self._model = model
        self._keys = {
            key.name: key for key in _keys(model) if {key.path[0], ".".join(key.path)}.isdisjoint(excluded)
        }
        inputs: dict[str, Any] = {key.name: key.form_field(at) for at, key in enumerate(self._keys.values())}
        self.block = create_model(base.__name__, __base__=base, __doc__=base.__doc__, **inputs)

    def data(self, table: BaseModel) -> dict[str, Any]:
        """Block data, secrets in clear."""
        return self.to_block_data(
            self.filled_inputs({name: key.read(table) for name, key in self._keys.items()})
        )

    def to_block_data(self, filled: Mapping[str, Any]) -> dict[str, Any]:
        """Turn the result of `filled_inputs` back into block data."""
        return {
            name: json.dumps(value) if isinstance(value, dict) else value for name, value in filled.items()
        }

    @property
    def defaults(self) -> dict[str, Any]:
        """The value that a missing key stands for. Keys of optional tables have none: `filled_inputs` drops them."""
        return self.filled_inputs({name: key.default for name, key in self._keys.items()})

    @property
    def keys(self) -> list[str]:
        """The dotted keys, as in the settings file."""
        return [".".join(key.path) for key in self._keys.values()]

    def optional_table(self, name: str) -> str:
        """The optional table that contains a key, such as `sources.price`, or empty."""
        return ".".join(key.optional_table) if (key := self._keys.get(name)) else ""

    def is_erased(self, name: str, filled: Mapping[str, Any]) -> bool:
        """Whether a key's absence from `filled` is a loss: it is secret or required, or its table is gone or bad."""
        key = self._keys[name]
        if not key.optional_table:
            return key.is_secret or key.field.is_required()
        model, values = self._model, self.values(filled)
        for part in key.optional_table:
            model, values = _table_model(model.model_fields[part].annotation) or model, values.get(part, {})
        try:
            model.model_validate(values)
        except ValidationError:
            return True
        return not values

    def filled_inputs(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """`data` without the inputs that were left empty, so that an optional table nobody filled is absent."""
        filled = {}
        for name, value in data.items():
            if key := self._keys.get(name):
                value = key.normalise(value)
            if value not in (None, "") and not (key and key.optional_table and value == key.default):
                filled[name] = value
        return filled

    def values(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """Block data in the shape of the settings file."""
        values: dict[str, Any] = {}
        for name, value in self.filled_inputs(data).items():
            key = self._keys.get(name)
            if key and key.is_free_table and not isinstance(value, dict):
                raise SettingsError(f'{".".join(key.path)}: must be JSON, such as {{"name": "30h"}}')
            *tables, last = key.path if key else (name.replace("__", "."),)
            table = reduce(lambda parent, part: parent.setdefault(part, {}), tables, values)
            try:
                table[last] = json.loads(value) if key and key.is_json_secret else value
            except (TypeError, ValueError):
                raise SettingsError(f'{name.replace("__", ".")}: must be JSON, such as ["a", "b"]') from None
        return values


class SellerflowSettings(Block, ABC):
    """sellerflow's settings, named as in sellerflow.toml. An edit takes effect on the next run."""

    _block_type_name = "Sellerflow Settings"
    _code_example = "# sellerflow's runs read this block by themselves."


class SellerflowAccount(Block, ABC):
    """One seller account, named by the block's name. An edit takes effect on the next run."""

    _block_type_name = "Sellerflow Account"
    _code_example = SellerflowSettings._code_example


SETTINGS = Form(SellerflowSettings, Settings, "accounts", "database_url", "alerts.urls", "server")
ACCOUNT = Form(SellerflowAccount, Account)
FORMS = {form.block: form for form in (SETTINGS, ACCOUNT)}

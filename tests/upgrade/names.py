"""An installation's public names, each as a line of text, so that two installations compare as sets.

Run as a script by the installation's own Python, with a release's docs/public-api.md and a database's URL.
It imports nothing from the tests, and the product only when it runs.
"""

import asyncio
import dataclasses
import inspect
import json
import pkgutil
import re
import sys
from importlib.resources import files
from pathlib import Path

import psycopg
import yaml

REQUIRES = " requires "
_KEYS = {"client_id": "id", "client_secret": "secret", "refresh_token": "Atzr|token"}
_ACCOUNT = {"region": "eu", "seller_id": "A1X", "marketplaces": ["DE"], "ads": _KEYS, "sp_api": _KEYS}
# Their keys are the reasons that apply at the moment, so they come and go.
_KEYED_BY_STATE = (".kept_by", ".examples")
# Each kind of file, with every module that has held its layout. The oldest names the kind.
_LAYOUTS = (
    ("feeds.inputs.inventory",),
    ("feeds.inputs.prices",),
    ("feeds.inputs.listings",),
    ("ads.history", "sources.ads.history.reading"),
)
_COLUMNS = """
    SELECT nspname || '.' || relname, attnum, attname, format_type(atttypid, atttypmod)
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname IN ('raw', 'analytics') AND relkind IN ('r', 'p', 'v', 'm') AND attnum > 0 AND NOT attisdropped
"""


def breaks(released, later):
    """What a program written against `released` would miss in `later`, or newly have to give."""
    gone = {name for name in released - later if REQUIRES not in name}
    demanded = {name for name in later - released if REQUIRES in name and name.split(REQUIRES)[0] in released}
    return sorted(gone | demanded)


def json_fields(document, path):
    if isinstance(document, list):
        for value in document:
            yield from json_fields(value, f"{path}[]")
    elif isinstance(document, dict) and not path.endswith(_KEYED_BY_STATE):
        for key, value in document.items():
            yield from (f"{path}.{key}", *json_fields(value, f"{path}.{key}"))


def _command(command, name):
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        spellings = (
            [f"argument {arguments.index(each) + 1}"]
            if each in arguments
            else [*each.opts, *each.secondary_opts]
        )
        for spelling in spellings:
            yield f"{name} {spelling} {'is a switch' if getattr(each, 'is_flag', False) else 'takes a value'}"
            yield from (f"{name} {spelling} accepts {word}" for word in each.type_descriptor.choices or ())
            if each.multiple or each.nargs == -1:
                yield f"{name} {spelling} repeats"
        if each.required:
            yield f"{name}{REQUIRES}{spellings[0]}"
    for word, below in getattr(command, "commands", {}).items():
        yield from _command(below, f"{name} {word}")


def _schema(schema, name, definitions):
    """The keys and choices of a JSON schema."""
    yield name
    if reference := schema.get("$ref"):
        yield from _schema(definitions[reference.rpartition("/")[2]], name, definitions)
    yield from (f"{name} accepts {choice}" for choice in schema.get("enum", ()))
    yield from (f"{name}{REQUIRES}{key}" for key in schema.get("required", ()))
    for key, part in schema.get("properties", {}).items():
        yield from _schema(part, f"{name}.{key}", definitions)
    for part in (schema.get("additionalProperties"), *schema.get("patternProperties", {}).values()):
        if isinstance(part, dict):
            yield from _schema(part, f"{name}.NAME", definitions)
    for part in (schema.get("items"), *schema.get("anyOf", ()), *schema.get("allOf", ())):
        if isinstance(part, dict):
            yield from _schema(part, name, definitions)


def _signature(function, name):
    yield f"{name} is {'async' if inspect.iscoroutinefunction(function) else 'not async'}"
    for position, each in enumerate(inspect.signature(function).parameters.values(), 1):
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} in position {position}"
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name} by name"
        if each.default is each.empty:
            yield f"{name}{REQUIRES}{each.name}"


def _documented(page):
    """The flows and Python names that lead the rows of the page's tables."""
    cells = " ".join(re.findall(r"^\| (.*?) \|", page, re.MULTILINE))
    for path in re.findall(r"`((?:flows|blocks|sellerflow)\.[\w.]+)", cells):
        try:
            found = pkgutil.resolve_name(path)
        except (ImportError, AttributeError):
            continue
        yield (name := f"{'flow' if path.startswith('flows.') else 'python'} {path}")
        if path.startswith("flows."):
            schema = found.parameters.model_dump_for_openapi()
            yield from _schema(schema, name, schema.get("definitions"))
            yield from _signature(found.fn, name)
        elif not isinstance(found, type):
            yield from _signature(found, name)
        elif issubclass(found, Exception):
            yield from (f"{name} is a {base.__name__}" for base in found.__mro__)
        else:
            promised = " ".join(re.findall(rf"^\| `{re.escape(path)}` \|(.*)", page, re.MULTILINE))
            present = {*dir(found), *(field.name for field in dataclasses.fields(found))}
            yield from (f"{name}.{word}" for word in re.findall(r"`(\w+)`", promised) if word in present)


def _file_columns():
    for places in _LAYOUTS:
        [here] = (
            each for each in places if files("sellerflow").joinpath(f"{each.replace('.', '/')}.py").is_file()
        )
        module, layout = places[0], pkgutil.resolve_name(f"sellerflow.{here}:LAYOUT")
        for column, others in (*layout.columns.items(), *getattr(layout, "fallbacks", {}).items()):
            yield from (f"file {module} reads {spelling} as {column}" for spelling in (column, *others))


def _deployments():
    for entry in yaml.safe_load(files("deployments").joinpath("prefect.yaml").read_text())["deployments"]:
        name = f"deployment {pkgutil.resolve_name(entry['entrypoint']).name}/{entry['name']}"
        yield from (name, f"{name} runs {entry['entrypoint']}")
        yield from (f"{name} passes {key}={value}" for key, value in entry.get("parameters", {}).items())


def _tables(database):
    with psycopg.connect(database) as connection:
        for table, position, column, kind in connection.execute(_COLUMNS):
            yield f"table {table} has {column} {kind} in position {position}"


def _main(page, database):
    from typer.main import get_command

    from blocks.stored import documents_of
    from deployments.cli import app
    from sellerflow.runtime import open_runtime
    from sellerflow.settings import Settings, parse_settings

    alerts = {"urls": ["json://127.0.0.1/unused"]}
    settings = parse_settings({"database_url": database, "accounts": {"my_shop": _ACCOUNT}, "alerts": alerts})

    async def migrate():
        async with open_runtime(settings):
            pass

    asyncio.run(migrate())
    schema = Settings.model_json_schema()
    names = {
        *_command(get_command(app), "command sellerflow"),
        *_documented(Path(page).read_text()),
        *_schema(schema, "setting ", schema["$defs"]),
        *_file_columns(),
        *_tables(database),
        *_deployments(),
        *(f"block {address}" for address in documents_of(settings)),
    }
    packages = [sys.modules[name].__file__ for name in ("blocks", "deployments", "flows", "sellerflow")]
    print(json.dumps({"names": sorted(names), "packages": packages}))


if __name__ == "__main__":
    _main(*sys.argv[1:])

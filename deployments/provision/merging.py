"""Merge the file's values for one block with the block's, key by key. Nothing here calls the server."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

from prefect.blocks.notifications import SlackWebhook

from blocks.channels import MASK
from blocks.forms import FORMS, Form
from blocks.stored import BlockAddress
from deployments.provision.last_deploy import fingerprint

Flat = dict[str, Any]

# The UI writes these defaults of Prefect's own blocks on any save.
_CHANNEL_DEFAULTS = {"notify_type": "info", "allow_private_urls": True}
_UNSET = {**_CHANNEL_DEFAULTS, "fetch_size": 1, "connect_args": {}}
_COMPONENTS = "connection_info"
_MODES = ("off", "shadow", "live")


class Merged(NamedTuple):
    flat: Flat
    edited: list[str]
    """The keys that keep the value from the UI, though the file has another."""
    restored: list[str]
    """The keys that a save had erased or reset, and that have the file's value again."""
    replaced: list[str]
    """The keys that were edited in the UI, but take the file's value because that has changed too."""


def flatten(address: BlockAddress, data: Mapping[str, Any]) -> Flat:
    """Normalise block data for comparison: flat keys, defaults filled in, and empty values left out."""
    flat = dict(data)
    if form := FORMS.get(address.block):
        flat = form.defaults | form.filled_inputs(data)
    elif isinstance(flat.get(_COMPONENTS), Mapping):
        flat |= {f"{_COMPONENTS}.{name}": value for name, value in flat.pop(_COMPONENTS).items() if value}
    return {key: value for key, value in flat.items() if value not in (None, "", MASK, _UNSET.get(key))}


def block_data(address: BlockAddress, flat: Flat) -> dict[str, Any]:
    """The data to save. It includes the defaults, because the UI shows a switch that has no value as off."""
    if form := FORMS.get(address.block):
        return form.to_block_data(flat)
    data: dict[str, Any] = dict(_CHANNEL_DEFAULTS) if address.block is SlackWebhook else {}
    for key, value in flat.items():
        *tables, last = key.split(".")
        # A connection URL that was typed in the UI replaces all of the connection's components.
        if not (tables and tables[0] in flat):
            reduce(lambda parent, part: parent.setdefault(part, {}), tables, data)[last] = value
    return data


def merge(address: BlockAddress, wanted: Flat, stored: Flat, written: Mapping[str, str]) -> Merged:
    """Apply the UI's edits to the file's values, `wanted`, except where the file has changed since the last deploy.

    `stored` is the block on the server, and `written` the fingerprints of the file's values at the last deploy.
    """
    form = FORMS.get(address.block)
    defaults = form.defaults if form else {}
    written = _accept_discord_spelling(written, wanted, stored)

    def changed(flat: Flat, key: str) -> bool:
        return fingerprint(flat.get(key)) != written.get(key, fingerprint(defaults.get(key)))

    differing = [
        key
        for key in dict.fromkeys([*wanted, *stored])
        if stored.get(key) != wanted.get(key) and changed(stored, key)
    ]
    if not wanted:
        # A block that the file lacks is kept whole if anything in it was edited, and is removed otherwise.
        return Merged(stored if differing else {}, differing, [], [])
    missing = [key for key in differing if key not in stored]
    restored = _erased_inputs(form, missing, stored) if form else _erased_connection(missing, stored)
    if form and _was_reset(form, restored, stored):
        restored = [key for key in differing if stored.get(key) == defaults.get(key)]
    edited = [key for key in differing if key not in restored]
    changed_in_file = {key for key in (*wanted, *written) if changed(wanted, key)}
    replaced = (
        _replaced_inputs(form, edited, changed_in_file, wanted, stored)
        if form
        else _replaced_connection(edited, changed_in_file)
    )
    edited = [key for key in edited if key not in replaced]
    merged = _overlay(wanted, stored, edited)
    if form and "without" in replaced and (cleared := _tables_removed_in_ui(form, edited, stored)):
        merged["without"] = [*merged["without"], *cleared]
    return Merged(merged, _dotted_keys(edited), _dotted_keys(restored), _dotted_keys(replaced))


def _accept_discord_spelling(written: Mapping[str, str], *flats: Flat) -> Mapping[str, str]:
    """Older releases stored a Discord thread's URL as pasted. Treat Apprise's spelling of that URL as unchanged."""
    for url in (str(flat.get("url")) for flat in flats):
        if fingerprint(url.replace("fields=no&thread=", "thread_id=")) == written.get("url"):
            return {**written, "url": fingerprint(url)}
    return written


def _overlay(wanted: Flat, stored: Flat, keys: list[str]) -> Flat:
    merged = wanted | {key: stored.get(key) for key in keys}
    return {key: value for key, value in merged.items() if value is not None}


def _replaced_inputs(
    form: Form, edited: list[str], changed_in_file: set[str], wanted: Flat, stored: Flat
) -> list[str]:
    """The UI's edits that a change in the file replaces. An edit that stops or reduces sending never is."""
    cleared = _tables_removed_in_ui(form, edited, stored)
    replaced = [key for key in edited if key in changed_in_file and form.optional_table(key) not in cleared]
    if "feed_mode" in replaced and _sends_less(stored, wanted):
        replaced.remove("feed_mode")
    # If the merge would break a table, such as a source with both a file and a query, take it all from the file.
    merged = _overlay(wanted, stored, [key for key in edited if key not in replaced])
    broken = {
        form.optional_table(key)
        for key in replaced
        if form.optional_table(key) and form.is_erased(key, merged)
    }
    return [key for key in edited if key in replaced or form.optional_table(key) in broken]


def _tables_removed_in_ui(form: Form, edited: list[str], stored: Flat) -> list[str]:
    """The tables of the file that were removed in the UI on purpose."""
    tables = {*map(form.optional_table, edited)} - {*map(form.optional_table, stored)}
    return [table for table in stored.get("without", ()) if table in tables]


def _replaced_connection(edited: list[str], changed_in_file: set[str]) -> list[str]:
    """`_replaced_inputs` for Prefect's block types. The file has one URL, so a change replaces every component."""
    keys = {key.partition(".")[0] for key in changed_in_file}
    return [key for key in edited if key.partition(".")[0] in keys]


def _erased_inputs(form: Form, missing: list[str], stored: Flat) -> list[str]:
    removed_on_purpose = stored.get("without", ())
    return [
        key
        for key in missing
        if form.optional_table(key) not in removed_on_purpose and form.is_erased(key, stored)
    ]


def _erased_connection(missing: list[str], stored: Flat) -> list[str]:
    """`_erased_inputs` for Prefect's block types: the password, or every key if the rest names no database."""
    if _COMPONENTS in stored:
        return []
    parts = {key.partition(".")[2] for key in stored}
    usable = "driver" in parts and parts & {"host", "database", "query"}
    return [key for key in missing if not usable or key == f"{_COMPONENTS}.password"]


def _was_reset(form: Form, erased: list[str], stored: Flat) -> bool:
    """Whether the UI saved a schema's defaults over the whole block, which an older release's schema allows.

    A reset account block has none of its tables. A reset settings block has the default `home`, which no deploy writes.
    """
    if "home" in form.defaults:
        return bool(stored["home"] == form.defaults["home"])
    return any(map(form.optional_table, erased)) and not any(map(form.optional_table, stored))


def _sends_less(one: Flat, other: Flat) -> bool:
    return str(one["feed_mode"]).strip().lower() in _MODES[: _MODES.index(other["feed_mode"])]


def _dotted_keys(keys: list[str]) -> list[str]:
    return [key.replace("__", ".") for key in keys]

"""Merge the file's values for one block with the block's, key by key. Nothing here calls the server."""

from collections.abc import Mapping
from functools import reduce
from typing import Any, NamedTuple

from prefect.blocks.notifications import SlackWebhook

from blocks.forms import FORMS, Form
from blocks.stored import Address
from deployments.provision.ledger import fingerprint

Flat = dict[str, Any]

# The UI writes these defaults of Prefect's own blocks on any save.
_CHANNEL_DEFAULTS = {"notify_type": "info", "allow_private_urls": True}
_UNSET = {**_CHANNEL_DEFAULTS, "fetch_size": 1, "connect_args": {}}
# A form sends a secret's mask back, and the server stores that if the secret has gone in the meantime.
_MASK = "********"
_COMPONENTS = "connection_info"
_MODES = ("off", "shadow", "live")


class Merged(NamedTuple):
    flat: Flat
    edited: list[str]
    """The keys in which the UI's value stands against the file's."""
    restored: list[str]
    """The keys that a save had erased or reset, and that have the file's value again."""


def flatten(address: Address, data: Mapping[str, Any]) -> Flat:
    """Block data in the one form that is compared. A missing key has its default."""
    flat = dict(data)
    if form := FORMS.get(address.block):
        flat = form.defaults | form.filled(data)
    elif isinstance(flat.get(_COMPONENTS), Mapping):
        flat |= {f"{_COMPONENTS}.{name}": value for name, value in flat.pop(_COMPONENTS).items() if value}
    return {key: value for key, value in flat.items() if value not in (None, "", _MASK, _UNSET.get(key))}


def block_data(address: Address, flat: Flat) -> dict[str, Any]:
    """Defaults are spelt out, because a form shows a switch that has no value as off."""
    if form := FORMS.get(address.block):
        return form.saved(flat)
    data: dict[str, Any] = dict(_CHANNEL_DEFAULTS) if address.block is SlackWebhook else {}
    for key, value in flat.items():
        *tables, last = key.split(".")
        # A URL typed over the components in the UI stands for them all.
        if not (tables and tables[0] in flat):
            reduce(lambda parent, part: parent.setdefault(part, {}), tables, data)[last] = value
    return data


def merge(address: Address, wanted: Flat, stored: Flat, written: Mapping[str, str]) -> Merged:
    """Lay the edits made in the UI over `wanted`. `written` has the fingerprints of what the last deploy wanted."""
    form = FORMS.get(address.block)
    defaults = form.defaults if form else {}

    def changed(flat: Flat, key: str) -> bool:
        return fingerprint(flat.get(key)) != written.get(key, fingerprint(defaults.get(key)))

    differing = [
        key
        for key in dict.fromkeys([*wanted, *stored])
        if stored.get(key) != wanted.get(key) and changed(stored, key)
    ]
    if not wanted:
        # A block that the file lacks is kept whole if anything in it was edited, and is removed otherwise.
        return Merged(stored if differing else {}, differing, [])
    missing = [key for key in differing if key not in stored]
    restored = _erased_inputs(form, missing, stored) if form else _erased_connection(missing, stored)
    if form and _was_reset(form, restored, stored):
        restored = [key for key in differing if stored.get(key) == defaults.get(key)]
    edited = [key for key in differing if key not in restored]
    # Changed in both places, the mode that sends less stands.
    if "feed_mode" in edited and changed(wanted, "feed_mode") and _sends_less(wanted, stored):
        edited.remove("feed_mode")
    merged = wanted | {key: stored.get(key) for key in edited}
    return Merged(
        {key: value for key, value in merged.items() if value is not None}, _named(edited), _named(restored)
    )


def _erased_inputs(form: Form, missing: list[str], stored: Flat) -> list[str]:
    meant = stored.get("without", ())
    return [key for key in missing if form.optional_table(key) not in meant and form.erased(key, stored)]


def _erased_connection(missing: list[str], stored: Flat) -> list[str]:
    """Of one of Prefect's own blocks: its secret, or all of a connection that names no database any more."""
    if _COMPONENTS in stored:
        return []
    parts = {key.partition(".")[2] for key in stored}
    usable = "driver" in parts and parts & {"host", "database", "query"}
    return [key for key in missing if not usable or key == f"{_COMPONENTS}.password"]


def _was_reset(form: Form, erased: list[str], stored: Flat) -> bool:
    """Whether a form saved its schema's defaults over the block, as one from before an upgrade can.

    That leaves an account with none of its tables, and the settings with a `home` that no deploy writes.
    """
    if "home" in form.defaults:
        return bool(stored["home"] == form.defaults["home"])
    return any(map(form.optional_table, erased)) and not any(map(form.optional_table, stored))


def _sends_less(one: Flat, other: Flat) -> bool:
    return other["feed_mode"] in _MODES[_MODES.index(one["feed_mode"]) + 1 :]


def _named(keys: list[str]) -> list[str]:
    return [key.replace("__", ".") for key in keys]

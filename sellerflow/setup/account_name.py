"""Give an account another name in the settings file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sellerflow.errors import BadInput, SettingsError
from sellerflow.settings import Settings
from sellerflow.settings.accounts import NAME_PATTERN
from sellerflow.settings.loading import Values, account_variables, environment_values, merge_values
from sellerflow.setup.account_rows import Rename
from sellerflow.setup.settings_file import (
    accounts_in,
    parse_before_consent,
    parse_toml,
    read_text,
    require_writable,
    write_text,
)

_BY_HAND = "Change the name in that file yourself, then run this again"
_BY_ACCOUNT = (("accounts",), ("freshness", "settlements", "accounts"))
"""The tables whose keys are names of accounts."""
_IN_COMMENTED_KEY = re.compile(r"[ \t]*#[ \t#]*\[?accounts\.")


def plan_rename(path: Path, old: str, new: str) -> tuple[Settings, Rename]:
    """The settings as they will be after the rename. The file or some variables may have the new name already.

    Raises:
        BadInput: if the account cannot get this name, or the file cannot be changed.
    """
    for name in (old, new):
        if not re.fullmatch(NAME_PATTERN, name):
            raise BadInput(
                f"{name!r} is not an account's name. One takes lower-case letters and digits, with a single - or _ "
                "between them"
            )
    if old == new:
        raise BadInput("OLD and NEW are the same name")
    text = read_text(path)
    in_file, in_environment = parse_toml(text) or {}, environment_values()
    accounts = accounts_in(merge_values(in_file, in_environment))
    in_the_file = {old, new} & accounts_in(in_file).keys()
    with_seller = {name for name in (old, new) if "seller_id" in accounts.get(name, ())}
    if len(in_the_file) == 2 or len(with_seller) == 2:
        raise BadInput(f"there is an account {new} already. Choose another name")
    if "-" in new and any("__" in variable for variable in account_variables(old)):
        raise BadInput(
            f"{old} is set through environment variables, whose names take no -. Call it {new.replace('-', '_')}"
        )
    if _rename_in_text(path, text, old, new) != text:
        require_writable(path, "rename the account in", _BY_HAND)
    renamed = (_rename_in_values(values, old, new) for values in (in_file, in_environment))
    settings = parse_before_consent(merge_values(*renamed))
    if not settings.accounts:
        raise SettingsError(f"accounts: no account is set, in {path} or in the environment")
    listed = next((name for name in (old, new) if name in in_the_file | with_seller), None)
    return settings, Rename(old, new, listed)


def rename_in_file(path: Path, old: str, new: str) -> bool:
    """Return whether the file had the old name."""
    before = read_text(path)
    if (after := _rename_in_text(path, before, old, new)) != before:
        write_text(path, after, _BY_HAND)
    return after != before


def _rename_in_values(values: Values, old: str, new: str) -> Values:
    for path in _BY_ACCOUNT:
        values = _rename_key(values, path, old, new)
    return values


def _rename_key(table: Any, path: Sequence[str], old: str, new: str) -> Any:
    """A copy in which the table at `path`, if there is one, has `new` in place of `old`."""
    if not isinstance(table, dict) or (path[0] if path else old) not in table:
        return table
    if path:
        return table | {path[0]: _rename_key(table[path[0]], path[1:], old, new)}
    return merge_values({new: table[old]}, {name: value for name, value in table.items() if name != old})


def _rename_in_text(path: Path, text: str, old: str, new: str) -> str:
    """Replace each occurrence of the name in turn, and keep the change if it renames the account and nothing else.

    That works for headers, dotted keys and inline tables alike, and leaves values and comments alone.
    """
    values = parse_toml(text) or {}
    if (renamed := _rename_in_values(values, old, new)) == values:
        return text

    def name_at(found: re.Match[str]) -> str:
        before = text[: found.start()]
        if (tried := parse_toml(f"{before}{new}{text[found.end() :]}")) == values:
            # `init` writes some tables commented out. They need the new name too, for when the user uncomments them.
            return new if _IN_COMMENTED_KEY.fullmatch(re.split("[\r\n]", before)[-1]) else old
        return new if tried and _rename_in_values(tried, old, new) == renamed else old

    result = re.sub(rf"(?<![\w-]){re.escape(old)}(?![\w-])", name_at, text)
    if parse_toml(result) != renamed:
        raise BadInput(f"cannot find every place that names {old} in {path}. {_BY_HAND}")
    return result

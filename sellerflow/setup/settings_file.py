"""Read and write the settings file as text, so that an edit leaves every other byte as it was."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sellerflow.core.atomic_files import atomic_write
from sellerflow.errors import BadInput
from sellerflow.settings import Settings, parse_settings
from sellerflow.settings.loading import read_values

Values = dict[str, Any]


def read_text(path: Path) -> str:
    """The text with its byte order mark and line ends. Empty if the settings are only in the environment."""
    if not (path.exists() or os.environ.get("SELLERFLOW_CONFIG")):
        return ""
    read_values(path)  # Called only for its errors, which say what is wrong with the file.
    return path.read_bytes().decode()


def parse_toml(text: str) -> Values | None:
    """None if it is not TOML."""
    try:
        return tomllib.loads(re.sub("\r\n?", "\n", text.removeprefix("\ufeff")))
    except tomllib.TOMLDecodeError:
        return None


def require_writable(path: Path, doing: str, fix: str = "") -> None:
    if not os.access(folder := path.resolve().parent, os.W_OK):
        raise BadInput(f"cannot {doing} {path}: the folder {folder} is not writable{fix and f'. {fix}'}")


def write_text(path: Path, text: str, fix: str = "") -> None:
    try:
        with atomic_write(path) as draft:
            draft.write_bytes(text.encode())
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}{fix and f'. {fix}'}") from None


def accounts_in(values: Mapping[str, Any] | None) -> dict[str, Any]:
    accounts = (values or {}).get("accounts")
    return accounts if isinstance(accounts, dict) else {}


def merge_values(lower: Mapping[str, Any], upper: Mapping[str, Any]) -> Values:
    """One set of values over another, table by table, as the environment lies over the file."""
    return {**lower} | {
        key: merge_values(lower[key], value)
        if isinstance(value, dict) and isinstance(lower.get(key), dict)
        else value
        for key, value in upper.items()
    }


def parse_before_consent(values: Values) -> Settings:
    """The settings, where an Ads app may still await its refresh token."""
    awaiting = {
        name: {"ads": {"refresh_token": "awaiting-consent"}}
        for name, account in accounts_in(values).items()
        if isinstance(account, dict)
        and isinstance(ads := account.get("ads"), dict)
        and not ads.get("refresh_token")
    }
    return parse_settings(merge_values(values, {"accounts": awaiting}) if awaiting else values)

"""Read and write the settings file as text, so that an edit leaves every other byte as it was."""

import os
import re
import tomllib
from pathlib import Path

from sellerflow.core.atomic_files import atomic_write
from sellerflow.errors import BadInput
from sellerflow.settings import Settings, parse_settings
from sellerflow.settings.loading import Values, read_values, with_placeholder_tokens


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
        with atomic_write(path) as temporary:
            temporary.write_bytes(text.encode())
    except OSError as error:
        raise BadInput(f"cannot write {path}: {error.strerror}{fix and f'. {fix}'}") from None


def accounts_in(values: Values | None) -> Values:
    accounts = (values or {}).get("accounts")
    return accounts if isinstance(accounts, dict) else {}


def parse_before_consent(values: Values) -> Settings:
    """Like `parse_settings`, but an Ads app may still lack its refresh token."""
    apps = {name: each.get("ads") for name, each in accounts_in(values).items() if isinstance(each, dict)}
    awaiting = [name for name, ads in apps.items() if isinstance(ads, dict) and not ads.get("refresh_token")]
    return parse_settings(with_placeholder_tokens(values, awaiting))

"""The settings file that `sellerflow init` writes, from answers that the settings' own model checks."""

import os
import re
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, get_args

import tomlkit

from sellerflow.core.marketplaces import MARKETPLACES, country_code
from sellerflow.errors import BadInput, SettingsError
from sellerflow.settings import Settings, parse_settings
from sellerflow.settings.accounts import OptionalSource
from sellerflow.settings.deployment import LOOPBACK
from sellerflow.settings.feeds import FeedSettings

Answers = Mapping[str, str]
"""Keyed by the name of `init`'s option, such as `ads_client_id`. An empty answer leaves its setting out."""

_CREDENTIALS = ("client_id", "client_secret", "refresh_token")
_PLACEHOLDER = "unanswered"


def account_name(answers: Answers) -> str:
    return answers.get("account") or region(answers)


def check_answer(answers: Answers, name: str) -> None:
    """Raise `BadInput` if one answer is not a valid setting. The message gives the reason without the key."""
    if not answers[name].isprintable():
        raise BadInput("holds a line break, or a control or damaged character")
    try:
        _settings({name: answers[name]})
    except SettingsError as error:
        raise BadInput(str(error).partition(": ")[2]) from None


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise BadInput(
            f"{path} already exists, and is never overwritten. Edit it, or name another file in SELLERFLOW_CONFIG"
        )


def write_first_file(path: Path, answers: Answers) -> None:
    text = _text(answers)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # O_EXCL also protects a file that was created while the user answered the prompts.
        handle = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            with os.fdopen(handle, "w", encoding="utf-8") as file:
                file.write(text)
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        refuse_existing(path)
        raise BadInput(f"cannot write {path}: {error.strerror}") from None


def _marketplaces(answers: Answers) -> list[str]:
    return [
        country_code(code) for code in re.findall(r"""[^\s,;"'\[\]]+""", answers.get("marketplaces", "US"))
    ]


def region(answers: Answers) -> str:
    return next((MARKETPLACES[code].region for code in _marketplaces(answers) if code in MARKETPLACES), "na")


def _settings(answers: Answers) -> Settings:
    account: dict[str, Any] = {
        "region": region(answers),
        "seller_id": answers.get("seller_id") or _PLACEHOLDER,
        "marketplaces": _marketplaces(answers),
    }
    for api in ("ads", "sp_api"):
        account[api] = {key: answers.get(f"{api}_{key}") or _PLACEHOLDER for key in _CREDENTIALS}
    return parse_settings(
        {
            "database_url": answers.get("database_url") or None,
            "timezone": answers.get("timezone") or "UTC",
            "accounts": {account_name(answers): account},
            "feeds": {"burst_limit": len(MARKETPLACES)},
            "alerts": {"urls": answers.get("alert_url") or []},
        }
    )


def _line(key: str, value: str | list[str], comment: str = "") -> str:
    return f"{key} = {tomlkit.item(value).as_string()}" + (f"  # {comment}" if comment else "")


def account_lines(answers: Answers) -> list[str]:
    ((name, account),) = _settings(answers).accounts.items()

    def credentials(api: str, purpose: str) -> list[str]:
        given = [_line(key, value) for key in _CREDENTIALS if (value := answers.get(f"{api}_{key}"))]
        table = [f"[accounts.{name}.{api}]  # {purpose}", *(given or [f'{key} = ""' for key in _CREDENTIALS])]
        return ["", *(table if given else [f"# {line}" for line in table])]

    return [
        f"[accounts.{name}]  # To change this name, run `sellerflow accounts rename`",
        _line("region", account.region),
        _line("seller_id", account.seller_id, "The merchant token"),
        _line("marketplaces", account.marketplaces),
        _line("feed_mode", "shadow", 'Builds feeds and sends nothing; "live" sends them'),
        _line("pull", list(get_args(OptionalSource)), "Besides ads and settlements, through the SP-API"),
        *credentials("ads", "Ad spend. `sellerflow auth ads` stores the refresh token"),
        *credentials("sp_api", "Settlements, stock, prices and listings"),
    ]


def feeds_lines(answers: Answers) -> list[str]:
    """A `[feeds]` table, if the account has more marketplaces than the default `burst_limit` allows."""
    if (count := len(set(_marketplaces(answers)))) <= FeedSettings().burst_limit:
        return []
    return ["", "[feeds]", f"burst_limit = {count}  # At least one feed for each marketplace"]


def _text(answers: Answers) -> str:
    lines = [
        "# sellerflow's settings. They hold secrets, so keep this file out of version control.",
        "# docs/reference/settings.md lists every key, and `sellerflow doctor` checks them.",
        "",
        _line("timezone", _settings(answers).timezone, "Of the schedules"),
        '# reporting_currency = "EUR"  # Adds up stores of different currencies, at the rates of the ECB',
        _line("database_url", url)
        if (url := answers.get("database_url"))
        else '# database_url = "postgresql://USER:PASSWORD@HOST/DATABASE"  # Absent: a private Postgres',
        "",
        *account_lines(answers),
        "",
        "[ads]",
        _line("reports", ["campaigns", "products"], "products gives ad spend by SKU"),
        "",
        "[alerts]",
        _line("urls", [url] if (url := answers.get("alert_url")) else [], "Slack, Discord or Apprise URLs"),
        "",
        "[server]  # The Prefect server that `sellerflow up` starts",
        _line("password", secrets.token_hex(16), "Log in to its UI with admin:PASSWORD"),
        _line("allowed_hosts", LOOPBACK),
        *feeds_lines(answers),
    ]
    return "\n".join(lines) + "\n"

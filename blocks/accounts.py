"""Keep every valid part of the account blocks, so that a mistake in one stops only the work that needs it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from blocks.forms import ACCOUNT
from sellerflow.errors import SettingsError
from sellerflow.settings import parse_settings

Data = Mapping[str, Any]


class AccountError(NamedTuple):
    error: str
    tables: tuple[str, ...]
    """The tables of the block that are left out."""


def usable_accounts(
    others: Data, blocks: Mapping[str, Data]
) -> tuple[dict[str, Data], dict[str, AccountError]]:
    """The valid values of each account, and the error of each account that has invalid ones.

    `others` is the rest of the settings. If two accounts clash, the later one is left out.
    """
    accounts: dict[str, Data] = {}
    errors = {}

    def try_add(name: str, data: Data) -> str:
        """Add the account if `data` is valid. Otherwise return the error."""
        try:
            values = ACCOUNT.values(data)
            parse_settings({**others, "accounts": accounts | {name: values}})
        except SettingsError as error:
            return str(error)
        accounts[name] = values
        return ""

    for name, data in blocks.items():
        if not (error := try_add(name, data)):
            continue
        # Start from the keys outside the optional tables, then add each table that keeps the account valid.
        tables: dict[str, dict[str, Any]] = {}
        for key, value in ACCOUNT.filled(data).items():
            tables.setdefault(ACCOUNT.optional_table(key), {})[key] = value
        usable = tables.pop("", {})
        if not try_add(name, usable):
            for table in list(tables):
                if not try_add(name, usable | tables[table]):
                    usable |= tables.pop(table)
        errors[name] = AccountError(error, tuple(tables))
    return accounts, errors

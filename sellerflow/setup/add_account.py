"""Add an account to a settings file that has one."""

from pathlib import Path

from sellerflow.errors import BadInput, SettingsError
from sellerflow.settings import Settings
from sellerflow.settings.loading import environment_values, merge_values
from sellerflow.setup import first_file
from sellerflow.setup.first_file import Answers, account_lines, account_name, feeds_lines
from sellerflow.setup.settings_file import (
    accounts_in,
    parse_before_consent,
    parse_toml,
    read_text,
    write_text,
)


def existing_settings(path: Path) -> Settings:
    """The present settings, without any environment variables that were set in advance for the new account."""
    in_file = parse_toml(read_text(path)) or {}
    values = merge_values(in_file, environment_values())
    for name, account in list(accounts_in(values).items()):
        if name not in accounts_in(in_file) and "seller_id" not in account:
            del values["accounts"][name]
    settings = parse_before_consent(values)
    if not (settings.accounts or path.exists()):
        raise SettingsError(f"there is no {path} in this folder. For a first account, run `sellerflow init`")
    return settings


def check_further_answer(settings: Settings, answers: Answers, name: str) -> None:
    """Like `check_answer`, and it also refuses a name or a seller that an existing account has."""
    first_file.check_answer(answers, name)
    if name == "account" and (taken := account_name(answers)) in settings.accounts:
        raise BadInput(f"there is an account {taken} already, so choose another name")
    if name in ("marketplaces", "seller_id") and answers.get("marketplaces"):
        for other, account in settings.accounts.items():
            if (account.region, account.seller_id) == (first_file.region(answers), answers.get("seller_id")):
                raise BadInput(
                    f"account {other} has this seller in region {account.region} already. "
                    f"List further marketplaces in accounts.{other}.marketplaces"
                )


def add_account(path: Path, answers: Answers) -> str:
    """Append the account's tables if the result is usable, and return its name."""
    # Read again, because the file may have been edited during the questions.
    text, name = read_text(path), account_name(answers)
    if name in existing_settings(path).accounts:
        raise BadInput(f"there is an account {name} already. Give the new one a name with --account")
    lines = [*account_lines(answers), *([] if "feeds" in (parse_toml(text) or {}) else feeds_lines(answers))]
    newline = next((end for end in ("\r\n", "\n", "\r") if end in text), "\n")
    gap = [] if not text else [""] if text.endswith(("\n", "\r")) else ["", ""]
    text += newline.join([*gap, *lines, ""])
    if (values := parse_toml(text)) is None:
        raise BadInput(
            f"{path} has its accounts in one inline table, which nothing can be added to. "
            "Write each as a table, [accounts.NAME], and run this again"
        )
    try:
        parse_before_consent(merge_values(values, environment_values()))
    except SettingsError as error:
        raise SettingsError(f"nothing was added, because of {error}") from None
    write_text(path, text)
    return name

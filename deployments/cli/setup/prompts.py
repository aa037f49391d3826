"""The interactive commands: `sellerflow init`, `sellerflow accounts add` and `sellerflow auth ads`."""

import asyncio
import sys
from collections.abc import Callable
from pathlib import Path

import typer

from deployments.output import terminal
from sellerflow.core.clock import Clock
from sellerflow.doctor.settings_file import check_file
from sellerflow.errors import BadInput
from sellerflow.settings import load_before_consent, settings_path
from sellerflow.setup import consent
from sellerflow.setup.add_account import add_account, check_further_answer, existing_settings
from sellerflow.setup.first_file import Answers, account_name, check_answer, refuse_existing, write_first_file
from sellerflow.setup.settings_file import require_writable

_QUESTIONS = {
    "marketplaces": "Marketplaces of one region, such as GB DE FR",
    "seller_id": "Merchant token, from Seller Central's Account Info",
    "account": "A short name for this account",
    "ads_client_id": "Ads API client id (Enter to skip ad spend)",
    "ads_client_secret": "Ads API client secret (hidden)",
    "sp_api_client_id": "SP-API client id (Enter to skip settlements and feeds)",
    "sp_api_client_secret": "SP-API client secret (hidden)",
    "sp_api_refresh_token": "SP-API refresh token (hidden)",
    "database_url": "Postgres URL (hidden; Enter for a private database)",
    "alert_url": "Slack or Discord webhook for alerts (hidden; Enter to skip)",
    "timezone": "Time zone of the schedules",
}
_NEEDED_WITH = {
    "ads": ("ads_client_id", "ads_client_secret"),
    "sp_api": ("sp_api_client_id", "sp_api_client_secret", "sp_api_refresh_token"),
}

Check = Callable[[Answers, str], None]
"""Checks the named answer. Raises `BadInput` with only the reason, since the caller names the flag or question."""


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _missing_answers(answers: dict[str, str]) -> list[str]:
    needed = ["marketplaces", "seller_id"]
    for api, names in _NEEDED_WITH.items():
        if any(value for name, value in answers.items() if name.startswith(api)):
            needed += names
    return [name for name in needed if not answers.get(name)]


def _ask(answers: dict[str, str], name: str, check: Check) -> None:
    default = {"account": account_name(answers), "timezone": "UTC"}.get(name, "")
    hidden = name.endswith(("secret", "token", "url"))
    while True:
        answer = typer.prompt(
            _QUESTIONS[name], default, show_default=bool(default), hide_input=hidden, err=True
        )
        answers[name] = answer.strip()
        try:
            if name in _missing_answers(answers):
                raise BadInput("this one is needed")
            return check(answers, name)
        except BadInput as error:
            terminal.show_error(str(error))


def _gather_answers(flags: dict[str, str | None], check: Check) -> Answers:
    """Check the flags that were given, and prompt for the rest."""
    answers = {name: value.strip() for name, value in flags.items() if value is not None}
    for name in answers:
        try:
            check(answers, name)
        except BadInput as error:
            raise BadInput(f"{_flag(name)}: {error}") from None
    if (missing := _missing_answers(answers)) and not sys.stdin.isatty():
        raise BadInput(f"there is no terminal to ask in, so give {', '.join(map(_flag, missing))}")
    ask_optional = not {"marketplaces", "seller_id"}.isdisjoint(missing)
    for name in _QUESTIONS:
        optional = name in flags and name not in answers and not name.endswith(("secret", "token"))
        if name in _missing_answers(answers) or (ask_optional and optional):
            _ask(answers, name, check)
    return answers


def _show_next_steps(answers: Answers, account_flag: str, *later: tuple[str, str]) -> None:
    """`account_flag` is added to each suggested command that would otherwise apply to every account."""
    terminal.show("Next:")
    if not (answers.get("ads_client_id") or answers.get("sp_api_client_id")):
        terminal.show(
            "  Add Ads or SP-API credentials to it. docs/start/getting-started.md says where to get them."
        )
    steps = [("doctor", "check every connection"), (f"nightly{account_flag}", "pull the first night"), *later]
    if _awaits_consent(answers):
        steps.insert(0, (f"auth ads{account_flag}", "get the Ads refresh token"))
    width = max(len(command) for command, _ in steps)
    for command, purpose in steps:
        terminal.show(f"  sellerflow {command:{width}}   # {purpose}")


def _awaits_consent(answers: Answers) -> bool:
    return bool(answers.get("ads_client_id") and not answers.get("ads_refresh_token"))


def run_init(flags: dict[str, str | None]) -> None:
    path = settings_path()
    refuse_existing(path)
    answers = _gather_answers(flags, check_answer)
    write_first_file(path, answers)

    terminal.show(
        f"Wrote {path}, which only you can read. Feeds are in shadow mode, so none is sent.", "green"
    )
    _show_next_steps(answers, "")


def run_add_account(flags: dict[str, str | None]) -> None:
    path = settings_path()
    settings = existing_settings(path)
    require_writable(path, "add an account to")
    answers = _gather_answers(flags, lambda answers, name: check_further_answer(settings, answers, name))
    name = add_account(path, answers)

    terminal.show(f"Added account {name} to {path}. Its feeds are in shadow mode, so none is sent.", "green")
    _warn_if_readable(path)
    if _awaits_consent(answers):
        terminal.warn("other commands refuse this file until it has the new account's Ads refresh token")
    deploy = ("deploy", "give it to the workers, if you have deployed. Or restart `sellerflow up`")
    _show_next_steps(answers, f" --account {name}", deploy)


def _warn_if_readable(path: Path) -> None:
    if (file := check_file(path)).fix:
        terminal.warn(f"{file.detail}. {file.fix}")


def _ask_for_code(request: consent.Consent) -> str:
    if not sys.stdin.isatty():
        if not (line := sys.stdin.readline()).strip():
            raise BadInput("no code was given. Run this in a terminal, or pipe the code into it")
        return request.code_in(line)
    while True:
        try:
            return request.code_in(typer.prompt("Address or code", err=True))
        except BadInput as error:
            terminal.show_error(str(error))


def authorise_ads(account: str, redirect_uri: str) -> None:
    path = settings_path()
    request = consent.begin_consent(*load_before_consent(), account, redirect_uri.strip())
    # Check this first. Amazon's code works only once, so a token that cannot be stored would waste it.
    require_writable(path, "store a token in")
    terminal.show(
        f"1. Check that {request.redirect_uri} is one of the app's Allowed Return URLs, or pass --redirect-uri.\n"
        f"2. Open this link, sign in as the user who runs the ads of account {request.account}, and choose Allow:"
    )
    terminal.show(f"\n{request.url}\n")
    terminal.show("3. Within five minutes, paste the address that the browser ends up at.")
    code = _ask_for_code(request)
    with terminal.spinner("Asking Amazon for the refresh token"):
        token = asyncio.run(request.refresh_token(code))
    consent.store_token(path, request.account, token, Clock().now().date())

    terminal.show(f"Stored the refresh token and its consent date in {path}.", "green")
    for variable in consent.overriding_variables(request.account):
        terminal.warn(f"{variable} is set, and wins over what was just stored. Unset it")
    _warn_if_readable(path)
    terminal.show("Next: `sellerflow doctor`.")
    terminal.show("If you have deployed, run `sellerflow deploy` again, or restart `sellerflow up`.")

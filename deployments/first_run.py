"""The conversations of `sellerflow init` and `sellerflow auth ads`."""

import asyncio
import sys

import typer

from deployments import terminal
from sellerflow.clock import Clock
from sellerflow.doctor.settings_file import check_file
from sellerflow.errors import BadInput
from sellerflow.settings import load_before_consent, settings_path
from sellerflow.setup import consent
from sellerflow.setup.first_file import account_name, check_answer, refuse_existing, write_first_file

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


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _missing(answers: dict[str, str]) -> list[str]:
    needed = ["marketplaces", "seller_id"]
    for api, names in _NEEDED_WITH.items():
        if any(value for name, value in answers.items() if name.startswith(api)):
            needed += names
    return [name for name in needed if not answers.get(name)]


def _ask(answers: dict[str, str], name: str) -> None:
    default = {"account": account_name(answers), "timezone": "UTC"}.get(name, "")
    hidden = name.endswith(("secret", "token", "url"))
    while True:
        answer = typer.prompt(
            _QUESTIONS[name], default, show_default=bool(default), hide_input=hidden, err=True
        )
        answers[name] = answer.strip()
        try:
            if name in _missing(answers):
                raise BadInput("this one is needed")
            return check_answer(answers, name)
        except BadInput as error:
            terminal.complain(str(error))


def initialise(flags: dict[str, str | None]) -> None:
    path = settings_path()
    refuse_existing(path)
    answers = {name: value.strip() for name, value in flags.items() if value is not None}
    for name in answers:
        try:
            check_answer(answers, name)
        except BadInput as error:
            raise BadInput(f"{_flag(name)}: {error}") from None
    if (missing := _missing(answers)) and not sys.stdin.isatty():
        raise BadInput(f"there is no terminal to ask in, so give {', '.join(map(_flag, missing))}")
    interview = not {"marketplaces", "seller_id"}.isdisjoint(missing)
    for name in _QUESTIONS:
        optional = name not in answers and not name.endswith(("secret", "token"))
        if name in _missing(answers) or (interview and optional):
            _ask(answers, name)
    write_first_file(path, answers)

    terminal.show(
        f"Wrote {path}, which only you can read. Feeds are in shadow mode, so none is sent.", "green"
    )
    terminal.show("Next:")
    if not (answers.get("ads_client_id") or answers.get("sp_api_client_id")):
        terminal.show(
            "  Add Ads or SP-API credentials to it. docs/getting-started.md says where to get them."
        )
    if answers.get("ads_client_id") and not answers.get("ads_refresh_token"):
        terminal.show("  sellerflow auth ads   # get the Ads refresh token")
    terminal.show("  sellerflow doctor     # check every connection")
    terminal.show("  sellerflow nightly    # pull the first night")


def _ask_for_code(request: consent.Consent) -> str:
    if not sys.stdin.isatty():
        if not (line := sys.stdin.readline()).strip():
            raise BadInput("no code was given. Run this in a terminal, or pipe the code into it")
        return request.code_in(line)
    while True:
        try:
            return request.code_in(typer.prompt("Address or code", err=True))
        except BadInput as error:
            terminal.complain(str(error))


def authorise_ads(account: str, redirect_uri: str) -> None:
    path = settings_path()
    request = consent.begin_consent(*load_before_consent(), account, redirect_uri.strip())
    consent.require_writable(path)
    terminal.show(
        f"1. Check that {request.redirect_uri} is one of the app's Allowed Return URLs, or pass --redirect-uri.\n"
        f"2. Open this link, sign in as the user who runs the ads of account {request.account}, and choose Allow:"
    )
    terminal.show(f"\n{request.url}\n")
    terminal.show("3. Within five minutes, paste the address that the browser ends up at.")
    code = _ask_for_code(request)
    with terminal.working("Asking Amazon for the refresh token"):
        token = asyncio.run(request.refresh_token(code))
    consent.store_token(path, request.account, token, Clock().now().date())

    terminal.show(f"Stored the refresh token and its consent date in {path}.", "green")
    for variable in consent.overriding_variables(request.account):
        terminal.warn(f"{variable} is set, and wins over what was just stored. Unset it")
    if (file := check_file(path)).fix:
        terminal.warn(f"{file.detail}. {file.fix}")
    terminal.show("Next: `sellerflow doctor`.")
    terminal.show("If you have deployed, run `sellerflow deploy` again, or restart `sellerflow up`.")

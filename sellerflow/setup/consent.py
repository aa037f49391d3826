"""The seller's consent to the Ads app: the page that asks for it, and the refresh token that it yields."""

import os
import re
import secrets
import tomllib
from dataclasses import dataclass, field
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode

import tomlkit
from tomlkit.items import Table

from sellerflow.amazon import transport
from sellerflow.amazon.tokens import request_token
from sellerflow.core.marketplaces import HOSTS, Region
from sellerflow.core.text import quote
from sellerflow.errors import AnswerLost, AuthRejected, BadInput
from sellerflow.settings import AdsAccess, Settings
from sellerflow.setup.settings_file import read_text, write_text

_SCOPE = "advertising::campaign_management"


@dataclass(frozen=True)
class Consent:
    account: str
    region: Region
    access: AdsAccess
    redirect_uri: str
    state: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def url(self) -> str:
        query = {
            "client_id": self.access.client_id,
            "scope": _SCOPE,
            "response_type": "code",
            "redirect_uri": self.redirect_uri,
            "state": self.state,
        }
        return f"{HOSTS[self.region].consent}?{urlencode(query)}"

    def code_in(self, pasted: str) -> str:
        """The code in what the user pasted: the code itself, or the address that Amazon sent them to."""
        text = pasted.strip().strip("\"'<>")
        if text.startswith(("Atzr|", "Atza|")):
            raise BadInput("that is a token, not a code. Paste the address that the consent led to")
        if re.fullmatch(r"[\w.~-]+", text, re.ASCII):
            return text
        query = text.partition("#")[0].split("?", 1)[-1]
        if re.match(r"[\w.~-]+&", query):
            query = f"code={query}"
        fields = {name: values[0] for name, values in parse_qs(query).items()}
        if fields.get("error") == "access_denied":
            raise AuthRejected(
                "the consent was denied, so nothing was stored. Run this again and choose Allow"
            )
        if "error" in fields:
            said = quote(f"{fields['error']} {fields.get('error_description', '')}")
            raise AuthRejected(
                f"Amazon gave no consent ({said}). Check that Ads API access is assigned to the app"
            )
        if "code" not in fields:
            raise BadInput(
                "there is no code in that. Choose Allow, then paste the address that has code= in it"
            )
        if fields.get("state", self.state) != self.state:
            raise BadInput("that address answers another request (its state differs). Open the link above")
        return fields["code"]

    async def refresh_token(self, code: str) -> str:
        form = {
            "grant_type": "authorization_code",
            "code": code,
            "redirect_uri": self.redirect_uri,
            "client_id": self.access.client_id,
            "client_secret": self.access.client_secret.get_secret_value(),
        }
        url = self.access.token_url or HOSTS[self.region].token
        async with transport.new_client() as http:
            grant = await request_token(http, url, form, f"accounts.{self.account}.ads")
        if not (grant.refresh_token and grant.refresh_token.isprintable()):
            raise AnswerLost("Amazon's answer held no refresh token. Run `sellerflow auth ads` again")
        return grant.refresh_token


def begin_consent(settings: Settings, awaiting: set[str], name: str, redirect_uri: str) -> Consent:
    """Choose the account: the one named, else the only one `awaiting` a token, else the only one with an Ads app."""
    apps = {each: account.ads for each, account in settings.accounts.items() if account.ads}
    if not name and len(choices := awaiting or set(apps)) == 1:
        (name,) = choices
    if not name and apps:
        raise BadInput(f"several accounts have an Ads app. Choose one of {', '.join(apps)} with --account")
    if name:
        settings.account(name)
    if name not in apps:
        raise BadInput(
            f"there is no Ads app. Add its client_id and client_secret as [accounts.{name or 'NAME'}.ads]"
        )
    if not re.fullmatch(r"https?://\S+", redirect_uri):
        raise BadInput(
            "--redirect-uri must be one of the app's Allowed Return URLs, such as https://amazon.com"
        )
    return Consent(name, settings.accounts[name].region, apps[name], redirect_uri)


def store_token(path: Path, account: str, token: str, today: date) -> None:
    """Change two keys, and keep the rest of the file as it is. With no file, make one that holds only them."""
    before = read_text(path)
    byte_order_mark = "\ufeff" if before.startswith("\ufeff") else ""
    try:
        document = tomlkit.parse(before.removeprefix(byte_order_mark))
        for key, value in (("refresh_token", token), ("consent_date", today)):
            accounts = document.setdefault("accounts", tomlkit.table(is_super_table=True))
            _set_key(accounts.setdefault(account, {}).setdefault("ads", {}), key, value)
        tomllib.loads(document.as_string())
    except ValueError:
        raise BadInput(
            f"cannot store the token in {path}. Write the credentials as a table, [accounts.{account}.ads]"
        ) from None
    write_text(path, byte_order_mark + document.as_string())


def _set_key(table: Any, key: str, value: object) -> None:
    """A new key goes above the table's last comments. They may be another table, which the user uncomments later."""
    body = table.value.body if isinstance(table, Table) else []
    comments = list(takewhile(lambda entry: entry[0] is None, reversed(body)))
    del body[len(body) - len(comments) :]
    table[key] = value
    body.extend(reversed(comments))


def overriding_variables(account: str) -> list[str]:
    """The environment variables that win over what `store_token` writes."""
    found = []
    for variable, value in os.environ.items():
        for key in ("refresh_token", "consent_date"):
            full, name = f"sellerflow_accounts__{account}__ads__{key}", variable.lower()
            # A whole table can be given as JSON.
            if (value and name == full) or (full.startswith(f"{name}__") and key in value):
                found.append(variable)
    return sorted(set(found))

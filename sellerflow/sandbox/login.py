"""Login with Amazon: credentials, consent and access tokens."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal, get_args
from urllib.parse import parse_qsl

from .wire import Answer, Operation, Refusal, Request, Subject, json_answer
from .world import World

Api = Literal["ads", "sp_api"]
TOKEN_PATH = "/auth/o2/token"
TOKEN_SECONDS = 3600
CODE_LIFE = timedelta(minutes=5)


@dataclass(frozen=True)
class Credentials:
    account: str
    api: Api
    client_id: str
    client_secret: str
    refresh_token: str


@dataclass(frozen=True)
class _Grant:
    credentials: Credentials
    expires_at: datetime
    redirect_uri: str | None = None


class Login:
    def __init__(self, world: World) -> None:
        self._world = world
        self._tokens: dict[str, _Grant] = {}
        self._codes: dict[str, _Grant] = {}
        self.revoked: set[str] = set()
        self.credentials = {
            (account, api): Credentials(
                account,
                api,
                client_id="amzn1.application-oa2-client." + world.seeded_hex(32, "client", account, api),
                client_secret="amzn1.oa2-cs.v1.sandbox" + world.seeded_hex(56, "secret", account, api),
                refresh_token="Atzr|sandbox" + world.seeded_hex(64, "refresh", account, api),
            )
            for account in world.accounts
            for api in get_args(Api)
        }

    def operations(self) -> list[Operation]:
        return [Operation("token", "POST", TOKEN_PATH, self._subject, self._token, _injected_error)]

    def consent(self, account: str, redirect_uri: str, api: Api = "ads") -> str:
        """The code that Amazon would send to `redirect_uri` once the seller agrees."""
        code = "AN" + self._world.unique_hex(18)
        self._codes[code] = _Grant(
            self.credentials[account, api], self._world.now() + CODE_LIFE, redirect_uri
        )
        return code

    def share_client_id(self) -> None:
        """Give all accounts the same Ads client id, as if they used one app. Call it before `settings()`."""
        first, *others = (each for each in self.credentials.values() if each.api == "ads")
        for each in others:
            self.credentials[each.account, "ads"] = replace(
                each, client_id=first.client_id, client_secret=first.client_secret
            )

    def expire_tokens(self) -> None:
        self._tokens = {
            token: _Grant(grant.credentials, self._world.now()) for token, grant in list(self._tokens.items())
        }

    def account(self, token: str) -> str | None:
        """The account that an access token was issued to, even if the token has expired."""
        credentials = self.issued_to(token)
        return credentials.account if credentials else None

    def issued_to(self, token: str) -> Credentials | None:
        """The credentials that an access token was issued to, even if the token has expired."""
        grant = self._tokens.get(token)
        return grant.credentials if grant else None

    def valid_credentials(self, token: str, api: Api) -> Credentials | None:
        """The credentials that an access token was issued to, if it is for this API and has not expired."""
        grant = self._tokens.get(token)
        if grant and grant.credentials.api == api and self._world.now() < grant.expires_at:
            return grant.credentials
        return None

    def _client(self, request: Request) -> Credentials | None:
        form = _form(request)
        clients = [each for each in self.credentials.values() if each.client_id == form.get("client_id")]
        # Accounts may share a client id. The refresh token or consent code then shows which one is calling.
        consent = self._codes.get(form.get("code", ""))
        granted = consent.credentials.refresh_token if consent else form.get("refresh_token")
        return min(clients, key=lambda each: each.refresh_token != granted, default=None)

    def _subject(self, request: Request) -> Subject:
        client = self._client(request)
        return Subject(client.account if client else None)

    def _token(self, request: Request) -> Answer:
        if request.media_type != "application/x-www-form-urlencoded":
            raise Refusal(_error(400, "invalid_request", "The request's content type is not supported"))
        form = _form(request)
        grant_type = _required(form, "grant_type")
        if grant_type not in ("refresh_token", "authorization_code"):
            raise Refusal(_error(400, "unsupported_grant_type", "The grant type is not supported"))
        _required(form, "client_id")
        client = self._client(request)
        if client is None or client.client_secret != _required(form, "client_secret"):
            raise Refusal(_error(401, "invalid_client", "Client authentication failed"))
        if grant_type == "authorization_code":
            self._redeem(client, _required(form, "code"), _required(form, "redirect_uri"))
        elif _required(form, "refresh_token") != client.refresh_token or client.account in self.revoked:
            raise _invalid_grant("refresh_token")
        token = "Atza|sandbox" + self._world.unique_hex(64)
        self._tokens[token] = _Grant(client, self._world.now() + timedelta(seconds=TOKEN_SECONDS))
        return json_answer(
            {
                "access_token": token,
                "refresh_token": client.refresh_token,
                "token_type": "bearer",
                "expires_in": TOKEN_SECONDS,
            }
        )

    def _redeem(self, client: Credentials, code: str, redirect_uri: str) -> None:
        grant = self._codes.pop(code, None)
        if grant is None or grant.credentials != client or self._world.now() >= grant.expires_at:
            raise _invalid_grant("code")
        if grant.redirect_uri != redirect_uri:
            raise _invalid_grant("redirect_uri")
        self.revoked.discard(client.account)


def _form(request: Request) -> dict[str, str]:
    return dict(parse_qsl(request.content.decode(errors="replace")))


def _required(form: dict[str, str], name: str) -> str:
    if name not in form:
        raise Refusal(_error(400, "invalid_request", f"The request is missing a required parameter : {name}"))
    return form[name]


def _error(status: int, code: str, description: str) -> Answer:
    return json_answer({"error": code, "error_description": description}, status)


def _invalid_grant(name: str) -> Refusal:
    return Refusal(_error(400, "invalid_grant", f"The request has an invalid grant parameter : {name}"))


def _injected_error(status: int, text: str) -> Answer:
    return _error(status, text.lower().replace(" ", "_"), text)

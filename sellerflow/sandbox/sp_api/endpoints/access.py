"""Who may call the Selling Partner API, and how often."""

import re
from collections.abc import Callable
from dataclasses import replace

from ...login import Login
from ...wire import Answer, Operation, Refusal, Request, Subject
from ...world import MARKETPLACES, Account, Marketplace, World
from ..state import SpApi
from .errors import denied, error, invalid

SP_API_PATH = "/sp-api/{region}"
_BY_ID = {marketplace.id: marketplace for marketplace in MARKETPLACES.values()}
_TOKEN_HEADER = "x-amz-access-token"
_USER_AGENT = re.compile(r"[^/]+/\S+ \(Language=[^)]+\).*")
_MAX_USER_AGENT_LENGTH = 500

Handler = Callable[[Request, Account], Answer]


def seller_marketplace(account: Account, marketplace_id: str) -> Marketplace:
    marketplace = _BY_ID.get(marketplace_id)
    if marketplace is None or marketplace.code not in account.marketplaces:
        raise invalid(f"Invalid 'marketplaceIds' provided. The seller is not in {marketplace_id}.")
    return marketplace


def marketplace_code(marketplace_id: str | None) -> str | None:
    return _BY_ID[marketplace_id].code if marketplace_id in _BY_ID else None


class Access:
    def __init__(self, world: World, login: Login, state: SpApi) -> None:
        self._world = world
        self._login = login
        self._state = state

    def operation(
        self,
        name: str,
        route: str,
        role: str | None,
        handler: Handler,
        subject_of: Callable[[Request], Subject] = lambda _: Subject(),
    ) -> Operation:
        """Wrap a handler in the token, role and rate checks. `route` is a method and a path."""
        method, path = route.split()
        if name not in self._state.quotas.rates:
            raise ValueError(f"the operation {name} has no rate. Give it one in quotas.py")

        def subject(request: Request) -> Subject:
            return replace(
                subject_of(request), account=self._login.account(request.headers.get(_TOKEN_HEADER, ""))
            )

        def answer(request: Request) -> Answer:
            state = self._state
            with state.lock:
                state.feeds.process_due()
                try:
                    account = self._account(request, role)
                    if method != "GET" and account.name in state.read_only:
                        raise denied()
                    if not state.quotas.take_token(account.name, name):
                        raise Refusal(error(429))
                    result = handler(request, account)
                except Refusal as refusal:
                    result = refusal.answer
                headers = {"x-amzn-RequestId": self._world.uuid(), **result.headers}
            if (rate := state.quotas.rates[name]) and result.status not in (403, 429):
                headers["x-amzn-RateLimit-Limit"] = str(rate[0])
            return replace(result, headers=headers)

        return Operation(name, method, SP_API_PATH + path, subject, answer, error)

    def _account(self, request: Request, role: str | None) -> Account:
        token = request.headers.get(_TOKEN_HEADER)
        if not token:
            raise denied("Access token is missing in the request header.")
        credentials = self._login.issued_to(token)
        if credentials is None:
            raise denied("The access token you provided is revoked, malformed or invalid.")
        account = self._world.accounts[credentials.account]
        if credentials.api != "sp_api" or account.region != request.params["region"]:
            raise denied()
        if self._login.valid_credentials(token, "sp_api") is None:
            raise denied("The access token you provided has expired.")
        if account.name in self._state.expired_secrets:
            raise denied("The LWA secret token you provided has expired.")
        if role and role not in self._state.roles[account.name]:
            raise denied()
        agent = request.headers.get("user-agent", "")
        if len(agent) > _MAX_USER_AGENT_LENGTH or not _USER_AGENT.fullmatch(agent):
            raise invalid(
                "User-Agent must read App/Version (Language=Name/Version), in 500 characters at most."
            )
        return account

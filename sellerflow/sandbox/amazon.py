"""The `Sandbox` class, which assembles the simulated APIs and serves them."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Self

from .ads.access import ADS_PATH, Access
from .ads.state import Ads
from .ads.v1.reporting import ReportingV1
from .ads.v3.reporting import ReportingV3
from .ecb import ECB_PATH, Ecb
from .gateway import Gateway
from .login import TOKEN_PATH, Api, Login
from .server import Server
from .sp_api.endpoints.access import SP_API_PATH
from .sp_api.endpoints.operations import sp_api_operations
from .sp_api.state import SpApi
from .storage import Storage
from .trade import Trade
from .world import DEFAULT_ACCOUNTS, Account, World


class Sandbox:
    """A local Amazon, served on 127.0.0.1 for the length of a `with` block."""

    def __init__(
        self,
        *,
        now: Callable[[], datetime] | None = None,
        seed: int = 1,
        campaigns: int = 3,
        accounts: Mapping[str, Sequence[str]] | None = None,
        port: int = 0,
    ) -> None:
        self._port = port
        self._server: Server | None = None
        self._world = world = World(
            now or (lambda: datetime.now(UTC)), seed, DEFAULT_ACCOUNTS if accounts is None else accounts
        )
        self._storage = Storage(world)
        self.login = Login(world)
        self.trade: Trade = Trade(world, lambda *where: self.ads.invoiced(*where))
        self.ads: Ads = Ads(world, self.trade, campaigns)
        access = Access(self.login, self.ads)
        v1 = ReportingV1(world, self.ads, self.login, self._storage)
        apis = (self.login, self._storage, access, v1, ReportingV3(world, self.ads, access, self._storage))
        self.sp_api = SpApi(world, self.trade)
        operations = sp_api_operations(world, self.login, self._storage, self.sp_api)
        self.ecb = Ecb(world)
        operations += self.ecb.operations()
        self._gateway = Gateway(world, operations + [each for api in apis for each in api.operations()])
        self.calls = self._gateway.calls
        self.faults = self._gateway.faults
        self.expire_tokens = self.login.expire_tokens
        self.expire_links = self._storage.expire_links

    def __enter__(self) -> Self:
        self._server = Server(self._gateway.app, self._port)
        return self

    def __exit__(self, *_: object) -> None:
        if self._server:
            self._server.stop()
            self._server = None
        # A client treats the 500 from a broken hook as Amazon's and retries, so the test could still pass.
        if self._gateway.crashes:
            raise RuntimeError("The sandbox or one of its hooks failed.") from self._gateway.crashes[0]

    @property
    def url(self) -> str:
        if self._server is None:
            raise RuntimeError("The sandbox is not running. Use it in a `with` block.")
        return self._server.url

    def settings(self, *, ads: bool = True, sp_api: bool = False) -> dict[str, Any]:
        """The tables of a sellerflow.toml that point at this sandbox, with credentials for the chosen APIs."""
        accounts: dict[str, dict[str, Any]] = {}
        for name, account in self._world.accounts.items():
            accounts[name] = {
                "region": account.region,
                "seller_id": account.seller_id,
                "marketplaces": list(account.marketplaces),
            }
            if ads:
                accounts[name]["ads"] = self._credentials(account, "ads", ADS_PATH)
            if sp_api:
                accounts[name]["sp_api"] = self._credentials(account, "sp_api", SP_API_PATH)
        return {"exchange_rates": {"endpoint": self.url + ECB_PATH}, "accounts": accounts}

    def _credentials(self, account: Account, api: Api, path: str) -> dict[str, str]:
        credentials = self.login.credentials[account.name, api]
        return {
            "client_id": credentials.client_id,
            "client_secret": credentials.client_secret,
            "refresh_token": credentials.refresh_token,
            "endpoint": self.url + path.format(region=account.region),
            "token_url": self.url + TOKEN_PATH,
        }

    def count(self, operation: str, status: int | None = None, **match: object) -> int:
        """Count the calls of this operation ("*" for any) whose other fields have the given values."""
        return sum(
            operation in ("*", call.operation)
            and status in (None, call.status)
            and all(getattr(call, name) == value for name, value in match.items())
            for call in list(self.calls)
        )

    def revoke(self, account: str) -> None:
        """Refuse the account's refresh tokens. Access tokens that were already issued stay valid."""
        self.login.revoked.add(self._world.accounts[account].name)

    def restore(self, account: str) -> None:
        self.login.revoked.discard(account)

"""What a check of `doctor` finds, and how to run one so that a failure or a hang stops no other check."""

import asyncio
from collections.abc import Awaitable
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING

from sellerflow.errors import SellerflowError, Throttled, Transient, WarehouseFailure
from sellerflow.runtime import Runtime

if TYPE_CHECKING:  # It loads httpx, which `status` does without.
    from sellerflow.amazon.sp_api import SpApi

CREDENTIALS_FIX = "docs/start/getting-started.md says where each credential comes from."
REPORT_FIX = "If it happens again, report it with the output of `sellerflow doctor --json`."


class Result(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    """Not configured, or it depends on a check that failed."""
    WARNING = "warning"
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    result: Result
    detail: str
    fix: str = ""
    error: str = ""
    """The class of the error behind a failure."""


Findings = dict[str, Finding]
"""By the check's name."""


def ok(detail: str) -> Finding:
    return Finding(Result.OK, detail)


def skipped(detail: str) -> Finding:
    return Finding(Result.SKIPPED, detail)


NEEDS_LOGIN = skipped("not checked until the credentials work")


async def run_check(check: Awaitable[Finding], seconds: float, fix: str, *, remote: bool = False) -> Finding:
    """The check's finding. If it raises or times out, a failure with `fix`, unless the error suggests a better one.

    `remote` says that the check calls a server, so a temporary error gets advice on the network instead.
    """
    try:
        async with asyncio.timeout(seconds):
            return await check
    except Exception as error:
        # Only our own messages are known to hold no secret.
        detail = str(error) if isinstance(error, SellerflowError) else f"it failed ({type(error).__name__})"
        if isinstance(error, TimeoutError):
            detail = f"it did not finish in {seconds:g} s; --timeout allows longer"
        if isinstance(error, WarehouseFailure) and error.fix:
            detail, fix = error.problem, f"{error.fix}."
        elif remote and isinstance(error, Throttled):
            fix = "Wait a minute, and run this again."
        elif remote and isinstance(error, Transient | TimeoutError):
            fix = (
                "Check the network, any proxy, and any endpoint or token_url in the settings. Then try again."
            )
        return Finding(Result.FAILED, detail, fix, type(error).__name__)


async def gather_findings(*groups: Awaitable[Findings]) -> Findings:
    return {name: finding for found in await asyncio.gather(*groups) for name, finding in found.items()}


@dataclass(frozen=True)
class Probe:
    """What the checks of a source, and of an account's access to Amazon, work with."""

    runtime: Runtime
    """It has no database, because the database may be what is broken."""
    account: str
    """Empty for a source that belongs to no account."""
    seconds: float
    """The time limit for each check."""
    has_token: bool = True
    """False while the account still waits for `sellerflow auth` to store its refresh token."""

    @cached_property
    def sp_api(self) -> "SpApi":
        """One client for all the checks, so that they share one access token."""
        return self.runtime.sp_api(self.account)

    async def run_check(self, check: Awaitable[Finding], fix: str) -> Finding:
        return await run_check(check, self.seconds, fix, remote=True)

    async def check_role(self, subject: str, role: str, call: Awaitable[object], success: str) -> Findings:
        """Make one call to the SP-API, and name `role` in the fix if Amazon refuses it."""

        async def check() -> Finding:
            await call
            return ok(success)

        return {f"{self.account} SP-API {subject}": await self.run_check(check(), role_fix(role))}


def role_fix(role: str) -> str:
    return f"Give the app the {role} role, authorise it again, and set the new refresh_token."

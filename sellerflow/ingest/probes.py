"""What a check finds, and how one is run so that neither its failure nor its silence stops the others."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from enum import StrEnum

from sellerflow.errors import SellerflowError, WarehouseFailure


class Result(StrEnum):
    OK = "ok"
    SKIPPED = "skipped"
    """Not configured, or behind a check that failed."""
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


async def attempt(
    check: Awaitable[Finding], seconds: float, fix: str | Callable[[Exception], str]
) -> Finding:
    """The check's finding, or else a failure with `fix`, unless the error has its own."""
    try:
        async with asyncio.timeout(seconds):
            return await check
    except Exception as error:
        if isinstance(error, WarehouseFailure) and error.fix:
            return Finding(Result.FAILED, error.problem, f"{error.fix}.", type(error).__name__)
        if isinstance(error, TimeoutError):
            detail = f"it did not finish in {seconds:g} s; --timeout allows longer"
        else:
            # Only our own messages are known to hold no secret.
            detail = (
                str(error) if isinstance(error, SellerflowError) else f"it failed ({type(error).__name__})"
            )
        return Finding(
            Result.FAILED, detail, fix if isinstance(fix, str) else fix(error), type(error).__name__
        )


async def together(*groups: Awaitable[Findings]) -> Findings:
    return {name: finding for found in await asyncio.gather(*groups) for name, finding in found.items()}

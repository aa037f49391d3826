"""All that the rest of the product knows about a source."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from traceback import extract_tb
from typing import Any, Protocol

from psycopg.sql import SQL

from sellerflow.core.days import Window
from sellerflow.core.summary import Grid
from sellerflow.errors import SellerflowError, WarehouseFailure, error_message
from sellerflow.health.verdict import Verdict
from sellerflow.ingest.probes import Findings, Probe
from sellerflow.ingest.pulls import Plan, Pull
from sellerflow.ingest.scope import Scope
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.settings import Account, Settings
from sellerflow.settings.accounts import OptionalTable
from sellerflow.warehouse.locks import lock_transaction

Judge = Callable[[Runtime, datetime], Awaitable[list[Verdict]]]
_BOOKKEEPING_KEPT = timedelta(days=100)


class SourcePlanner(Protocol):
    """It lives as long as a run, so that a night's backfill does not repeat what the night has just tried."""

    def discoveries(self) -> list[Pull]:
        """Pulls that must end before anything can be planned. Only the first call returns them."""
        return []

    async def night(self) -> Plan:
        """Read the recent days again, and start on known gaps."""

    async def backfill(self) -> Plan:
        """Collect every open request, and pull every gap."""

    async def reread(self, window: Window) -> Plan:
        """Pull `window` again, whatever is stored."""


@dataclass(frozen=True)
class Measurement:
    """Figures that `status` shows: `records` under `key` in its JSON, and `grid` on a terminal."""

    key: str
    records: Sequence[object]
    grid: Grid


async def nothing(*_: object) -> list[Any]:
    """The default for an optional step."""
    return []


@dataclass(frozen=True, kw_only=True)
class Connector:
    """`status` imports every connector's module, so that module must import httpx only inside functions."""

    name: str
    """Its key in the registry, the value of `--source`, and the `kind` of its verdicts and coverage."""
    title: str
    """Its name on the page."""
    noun: str
    """Completes the sentence "no ... is pulled"."""
    credentials: OptionalTable | None = None
    """The table of an account's settings that gives it access, if it needs one. That need not be a login to Amazon."""
    is_on: Callable[[Account], bool] = lambda _: False
    is_on_for_all: Callable[[Settings], bool] | None = None
    """In place of `is_on`, for a source that belongs to no account. It serves them all, so a run for any pulls it."""
    marketplaces: Callable[[Account], list[str]] = lambda _: []
    """Those that `--marketplace` can pull alone."""
    has_retention: bool = False
    """Whether Amazon refuses old days. If not, it may give an empty answer for a day that it has dropped."""
    planner: Callable[[Runtime, Scope], SourcePlanner]
    freshness: Judge
    early_warnings: Judge = nothing
    has_data: Callable[[Runtime, str], Awaitable[object]] = nothing
    """Whether it has ever pulled for this account, so that losing the credentials is an alarm. Only a source whose
    coverage is not stored under the account's name needs to say."""
    doctor: Callable[[Probe], Awaitable[Findings]]
    """Checks one account. For a source that uses `sp_api`, it runs only once those credentials work.

    For a source that belongs to no account it runs once, and the probe's account is empty.
    """
    prune: Callable[[Runtime], Awaitable[object]] = nothing
    """Deletes its own old bookkeeping, and never a user's data, with `run_pruning`."""
    sections: Callable[[Runtime, datetime], Awaitable[list[Section]]]
    """Its part of the page."""
    measurements: Callable[[Runtime], Awaitable[list[Measurement]]] = nothing

    def accounts_in(self, scope: Scope, settings: Settings) -> list[str]:
        """The accounts for which a run pulls any part of this source."""
        for_all = self.is_on_for_all and self.is_on_for_all(settings)
        return [
            name
            for name, account in settings.accounts.items()
            if (for_all or self.is_on(account))
            and any(scope.covers(self.name, name, code) for code in ("", *self.marketplaces(account)))
        ]


@contextmanager
def catch_fault() -> Iterator[list[str]]:
    """Catch an error in one connector's code, so that the others carry on. The yielded list then holds its cause.

    A database failure is raised as usual, because it stops all of them.
    """
    causes: list[str] = []
    try:
        yield causes
    except WarehouseFailure:
        raise
    except SellerflowError as error:
        causes.append(str(error))
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        causes.append(f"{error_message(error)} at {Path(place.filename).name}:{place.lineno}")


async def run_pruning(runtime: Runtime, statement: SQL, **values: object) -> None:
    """Run a statement that also gets the values `now` and `history_from`. A lock keeps two runs from deadlocking."""
    now = runtime.clock.now()
    async with runtime.warehouse.transaction() as session:
        await lock_transaction(session, "sellerflow pruning")
        await session.execute(statement, now=now, history_from=now - _BOOKKEEPING_KEPT, **values)

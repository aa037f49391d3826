"""`[accounts.NAME.sources.costs]` as a source. Each night reads it whole, and stores it as `costs import` would."""

from collections.abc import Iterator
from contextvars import copy_context
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from sellerflow.core.days import Window
from sellerflow.core.deadline import with_deadline
from sellerflow.core.text import counted
from sellerflow.core.threads import run_in_daemon_thread
from sellerflow.errors import SettingsError
from sellerflow.ingest.probes import Finding, Findings, Probe, Result, ok, run_check
from sellerflow.ingest.pulls import log
from sellerflow.ingest.snapshot.connector import snapshot_connector
from sellerflow.ingest.snapshot.source import SnapshotPolicy, SnapshotSource, account_keys
from sellerflow.runtime import Runtime
from sellerflow.settings import Account
from sellerflow.settings.sources import column_pairs
from sellerflow.warehouse.connection import Session

if TYPE_CHECKING:  # The file readers are imported inside functions, because `status` does without them.
    from sellerflow.sources.costs.reading import Costs


@dataclass(frozen=True)
class _Loader:
    runtime: Runtime
    account: str

    async def fetch(self, asked: Window | None = None) -> "Costs":
        # A query needs the run's context to find its block.
        context, limit = copy_context(), self.runtime.settings.feeds.source_timeout
        return await run_in_daemon_thread(lambda: context.run(next, with_deadline(limit, self._read())))

    async def has_rows(self, session: Session) -> bool:
        from sellerflow.sources.costs.load import has_costs

        return await has_costs(session, self.account)

    async def replace(self, session: Session, rows: "Costs", requested_at: datetime) -> int:
        from sellerflow.sources.costs.load import store_costs

        stored = await store_costs(self.runtime, session, self.account, rows)
        for note in stored.notes:
            log.warning("%s costs: %s", self.account, note)
        return stored.added + stored.changed + stored.removed

    def _read(self) -> Iterator["Costs"]:
        from sellerflow.sources.costs.reading import read_costs

        account, key = self.runtime.settings.accounts[self.account], f"accounts.{self.account}.sources.costs"
        source, query_rows = account.sources.costs, self.runtime.query_rows
        assert source is not None
        data = source.file or (query_rows and query_rows(source, key))
        if data is None:
            raise SettingsError(f"{key}: its query can be run only by a flow. Run `sellerflow nightly`")
        columns = column_pairs(source.columns)
        yield read_costs(data, account.marketplaces, marketplace=source.marketplace, columns=columns)


def _is_on(account: Account) -> bool:
    return account.sources.costs is not None


async def _doctor(probe: Probe) -> Findings:
    if not _is_on(probe.runtime.settings.accounts[probe.account]):
        return {}
    table = f"[accounts.{probe.account}.sources.costs]"

    async def check() -> Finding:
        costs = await _Loader(probe.runtime, probe.account).fetch()
        if costs.notes or not costs:
            return Finding(
                Result.WARNING, " ".join(costs.notes) or "it has no rows", f"Check what {table} reads."
            )
        return ok(f"{counted(len(costs), 'cost')} can be read")

    fix = f"Correct the source, or {table}. docs/reference/costs.md lists the columns."
    return {f"{probe.account} costs source": await run_check(check(), probe.seconds, fix)}


SOURCE = SnapshotSource(
    name="costs",
    origin="seller",
    keys=account_keys("costs", _is_on),
    policy=lambda _: SnapshotPolicy(),
    loader=lambda runtime, stream: _Loader(runtime, stream.account),
)
CONNECTOR = snapshot_connector(
    SOURCE, title="Costs", noun="cost", credentials="sources.costs", is_on=_is_on, doctor=_doctor
)

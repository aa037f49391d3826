"""Delete the bookkeeping that grows with every run. Users' data and coverage are never touched."""

from datetime import timedelta

from sellerflow.alerts.channels import configured_channels
from sellerflow.errors import Permanent
from sellerflow.feeds.store.submissions import HISTORY_RETENTION
from sellerflow.ingest.connector import catch_fault, run_pruning
from sellerflow.runtime import Runtime
from sellerflow.sources import load_connectors
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_FEEDS_KEPT = timedelta(days=35)


async def prune(runtime: Runtime) -> None:
    """A fault in one source's pruning is raised only after everything else has been pruned."""
    now, failures = runtime.clock.now(), []
    for each in load_connectors():
        with catch_fault() as faults:
            await each.prune(runtime)
        failures += [f"{each.name} could not be pruned: {cause}" for cause in faults]
    channels = [channel.fingerprint for channel in configured_channels(runtime.settings)]
    await run_pruning(runtime, _SQL["report_requests"])
    await run_pruning(
        runtime, _SQL["feeds"], values_from=now - HISTORY_RETENTION, feeds_from=now - _FEEDS_KEPT
    )
    await run_pruning(runtime, _SQL["alerts"], channels=channels)
    if failures:
        raise Permanent("\n".join(failures))

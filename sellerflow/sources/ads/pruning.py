"""Close the old report requests that no backfill with these settings would resume."""

from datetime import timedelta

from sellerflow.ingest.pruning import run_pruning
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.sources import active_sources
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
# One run with fewer accounts or reports in its settings must not close requests that the usual runs wait for.
_ABANDONED_AFTER = timedelta(days=7)


async def close_abandoned_requests(runtime: Runtime) -> None:
    settings, before = runtime.settings, runtime.clock.now() - _ABANDONED_AFTER
    if not (old := await runtime.warehouse.fetch(_SQL["long_open"], before=before)):
        return
    sources = {source.id for source in await active_sources(runtime)}
    resumable = {("load", settings.ads.api, name) for name, each in settings.accounts.items() if each.ads}
    ids = [
        row.id
        for row in old
        if row.account not in settings.origin.unusable
        and ((row.purpose, row.api, row.account) not in resumable or sources.isdisjoint(row.source_ids))
    ]
    await run_pruning(runtime, _SQL["close"], ids=ids)

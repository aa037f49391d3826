"""Drop the bookkeeping that grows with every run. Users' data and coverage are never touched."""

from datetime import timedelta

from sellerflow.alerts.channels import configured_channels
from sellerflow.feeds.store.submissions import VALUES_KEPT
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.sources import active_sources
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_HISTORY = timedelta(days=100)
_FEED_HISTORY = timedelta(days=35)
# One run with narrower settings must not throw away what the usual ones are waiting for.
_UNCLAIMED = timedelta(days=7)


async def prune(runtime: Runtime) -> None:
    settings, now = runtime.settings, runtime.clock.now()
    values = {
        "now": now,
        "history_from": now - _HISTORY,
        "values_from": now - VALUES_KEPT,
        "feeds_from": now - _FEED_HISTORY,
        "abandoned": await _abandoned_requests(runtime),
        "channels": [channel.fingerprint for channel in configured_channels(settings)],
    }
    async with runtime.warehouse.transaction() as session:
        await lock_transaction(session, "sellerflow pruning")
        for name in ("reports", "feeds", "alerts"):
            await session.execute(_SQL[name], **values)


async def _abandoned_requests(runtime: Runtime) -> list[int]:
    """The old open requests that no backfill with these settings would resume."""
    settings = runtime.settings
    if not (old := await runtime.warehouse.fetch(_SQL["long_open"], before=runtime.clock.now() - _UNCLAIMED)):
        return []
    sources = {source.id for source in await active_sources(runtime)}
    askers = {("load", settings.ads.api, name) for name, account in settings.accounts.items() if account.ads}
    return [
        row.id
        for row in old
        if row.account not in settings.origin.unusable
        and ((row.purpose, row.api, row.account) not in askers or sources.isdisjoint(row.source_ids))
    ]

"""The burst ceiling, which stops a bug from sending a storm of feeds. If no counter works, feeds still go."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from sellerflow.core.counters import CounterUnavailable
from sellerflow.runtime import Runtime

BurstCounter = Callable[[str], Awaitable[bool]]
"""Claims a slot for an account and says whether there was one, or raises `CounterUnavailable`."""


def limit_name(account: str) -> str:
    return f"sellerflow-feeds-{account}"


async def claim_slot(runtime: Runtime, account: str, counter: BurstCounter | None) -> bool | None:
    """Ask `counter`, or Redis if that fails, whether one more feed may go. None if neither can count."""
    if counter:
        with suppress(CounterUnavailable):
            return await counter(account)
    if runtime.counters:
        settings, seller = runtime.settings.feeds, runtime.settings.accounts[account]
        with suppress(CounterUnavailable):
            return await runtime.counters.fixed_window(
                f"feeds/{seller.seller_key}", settings.burst_limit, settings.burst_period
            )
    return None

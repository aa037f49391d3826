"""What a seller does and sees, for tests that judge feeds from outside."""

from itertools import chain

import pytest

from sellerflow.feeds.status.summary import summarise_status

by_patch_and_by_feed = pytest.mark.parametrize("patch_below", [100, 0], ids=["patch", "feed"])


async def run_senders(merchant, times=3, minutes=10):
    """Scheduled runs of the sender, each after a pause."""
    for _ in range(times):
        merchant.clock.advance(minutes=minutes)
        await merchant.send()


async def status_text(merchant):
    summary = summarise_status(await merchant.status(), merchant.runtime.settings)
    rows = (" ".join(row) for grid in summary.grids for row in ((grid.title,), *grid.rows))
    return "\n".join(chain([summary.headline], rows, summary.notes))


async def alarm_text(merchant):
    alarms = (await merchant.alarms()).values()
    return "\n".join(f"{each.name} {each.reason} {each.last_error} {each.fix}" for each in alarms)

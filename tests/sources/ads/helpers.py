"""Ways to make a simulation cheaper, for tests in which what they leave out proves nothing."""

from contextlib import asynccontextmanager, nullcontext
from datetime import timedelta

ONE_CAMPAIGN = {"campaigns": 1}
ONLY_SP = {"eu": {"ads": {"skip": ["SB", "SD"]}}}
USUAL_QUEUE = timedelta(seconds=850)


def with_short_queue(shop):
    """Have each report ready at its second poll. With no wait at all, two runs would have the same timestamp."""
    shop.amazon.ads.queue_time = timedelta(minutes=1)
    return shop


@asynccontextmanager
async def shared_runtime(shop):
    """Let the shop's runs share their connections. Changes to the settings take effect only afterwards."""
    async with shop.runtime() as runtime:
        shop.runtime = lambda: nullcontext(runtime)
        try:
            yield
        finally:
            del shop.runtime

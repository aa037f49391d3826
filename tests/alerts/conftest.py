from contextlib import AsyncExitStack

import pytest

from blocks.channels import send
from sellerflow.jobs.alerting import check_and_alert


@pytest.fixture
def shop(open_shop, webhook):
    """One source, and one channel."""
    shop = open_shop(alerts={"urls": [webhook.url]}, ads={"history_days": 21, "poll_interval": "15m"})
    shop.configure(accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})
    return shop


@pytest.fixture
def events():
    return []


@pytest.fixture
async def check(shop, events):
    """Runs a freshness check. Checks with the same settings share a runtime, which is slow to open."""
    opened = []

    async def check_(**options):
        settings = shop.settings
        runtime = next((each for each in opened if each.settings == settings), None)
        if runtime is None:
            opened.append(runtime := await stack.enter_async_context(shop.runtime()))
        return await check_and_alert(
            runtime, send, lambda change, verdict: events.append((change, verdict.name)), **options
        )

    async with AsyncExitStack() as stack:
        yield check_

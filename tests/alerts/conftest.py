import pytest

from blocks.channels import send
from sellerflow.jobs.alerting import check_and_alert


@pytest.fixture
def shop(open_shop, webhook):
    """One source, and one channel."""
    shop = open_shop(alerts={"urls": [webhook.url]}, ads={"history_days": 21})
    shop.configure(accounts={"eu": {"ads": {"skip": ["SB", "SD"]}}})
    return shop


@pytest.fixture
def events():
    return []


@pytest.fixture
def check(shop, events):
    async def check_(**options):
        async with shop.runtime() as runtime:
            return await check_and_alert(
                runtime, send, lambda change, verdict: events.append((change, verdict.name)), **options
            )

    return check_

import pytest


@pytest.fixture
def shop(open_shop):
    shop = open_shop(apis=["sp_api"], payouts={"history_days": 20})
    shop.configure(accounts={"eu": {"pull": ["payouts"]}}, freshness={"settlements": {"stale_after": "30d"}})
    shop.amazon.trade.orders_per_day = 1
    return shop


@pytest.fixture
def groups(shop):
    return shop.amazon.sp_api.payouts

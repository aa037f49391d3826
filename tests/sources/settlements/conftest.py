import pytest


@pytest.fixture
def shop(open_shop):
    return open_shop(apis=["sp_api"])


@pytest.fixture
def finances(shop):
    return shop.amazon.sp_api.finances

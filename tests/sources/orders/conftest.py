from datetime import timedelta

import pytest

from tests.sources.orders.adapter import Adapter


@pytest.fixture
def open_orders(open_shop):
    """Opens a shop that pulls orders and no settlements, and whose reports are ready at once."""

    def open_(accounts=None, apis=("sp_api",), **orders):
        source = Adapter(open_shop(accounts, apis=apis), None)
        source.shop.configure(orders=orders)
        source.reports.queue_time = timedelta()
        return source

    return open_


@pytest.fixture
def orders(open_orders):
    return open_orders()

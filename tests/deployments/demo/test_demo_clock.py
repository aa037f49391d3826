from datetime import UTC, datetime, timedelta

import pytest

from deployments.demo.scratch import start_time
from sellerflow.sandbox import Sandbox
from sellerflow.sandbox.world import MARKETPLACES


@pytest.mark.parametrize("month", [1, 7])
def test_whenever_it_is_run_the_demo_has_half_a_day_before_any_stores_midnight(month):
    with Sandbox() as amazon:
        stores = [MARKETPLACES[profile.marketplace] for profile in amazon.ads.profiles]
    for hour in range(24):
        start = start_time(datetime(2027, month, 15, hour, 59, tzinfo=UTC))
        end = start + timedelta(hours=12)
        assert [store.day(start) for store in stores] == [store.day(end) for store in stores]

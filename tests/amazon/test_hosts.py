"""The addresses used where the settings give none. No call is made."""

import pytest

from sellerflow.core.clock import Clock
from sellerflow.runtime import Runtime
from sellerflow.settings import parse_settings
from sellerflow.sources.ads.reporting.context import AdsContext

KEYS = {"client_id": "id", "client_secret": "secret", "refresh_token": "Atzr|token"}


@pytest.mark.parametrize(
    ("region", "marketplace", "ads_host", "ads_token_host"),
    [
        ("na", "US", "advertising-api.amazon.com", "api.amazon.com"),
        ("eu", "DE", "advertising-api-eu.amazon.com", "api.amazon.co.uk"),
        ("fe", "JP", "advertising-api-fe.amazon.com", "api.amazon.co.jp"),
    ],
)
async def test_each_region_has_its_documented_hosts(region, marketplace, ads_host, ads_token_host):
    account = {
        "region": region,
        "seller_id": "A1X",
        "marketplaces": [marketplace],
        "ads": KEYS,
        "sp_api": KEYS,
    }
    runtime = Runtime(parse_settings({"accounts": {"shop": account}}), Clock(), None)
    async with runtime.http:
        ads, sp_api = AdsContext(runtime).clients["shop"], runtime.sp_api("shop")
    assert (ads._endpoint, ads._tokens._url) == (
        f"https://{ads_host}",
        f"https://{ads_token_host}/auth/o2/token",
    )
    assert sp_api._endpoint == f"https://sellingpartnerapi-{region}.amazon.com"
    assert sp_api._tokens._url == "https://api.amazon.com/auth/o2/token"

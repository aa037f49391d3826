import gzip
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import httpx
import pytest

from sellerflow.sandbox import Sandbox
from tests.support.seller import Seller

AD_PRODUCTS = {"sp": "SPONSORED_PRODUCTS", "sb": "SPONSORED_BRANDS", "sd": "SPONSORED_DISPLAY"}


class AdsCaller:
    """A bare HTTP client of a sandbox, with the clock that the sandbox reads."""

    start, end = date(2026, 9, 1), date(2026, 9, 10)

    def __init__(self, http):
        self.http = http
        self.now = datetime(2026, 9, 11, 12, tzinfo=UTC)
        accounts = {"eu": ["GB", "DE"], "fe": ["JP", "AU"]}
        self.amazon = Sandbox(now=lambda: self.now, accounts=accounts)

    def wait(self, **duration):
        self.now += timedelta(**duration)

    def settings(self, account="eu"):
        return self.amazon.settings()["accounts"][account]["ads"]

    def token(self, account="eu", **changes):
        ads = self.settings(account)
        form = {name: ads[name] for name in ("client_id", "client_secret", "refresh_token")}
        return self.http.post(ads["token_url"], data={"grant_type": "refresh_token", **form, **changes})

    def headers(self, marketplace="GB"):
        profile = next(each for each in self.amazon.ads.profiles if each.marketplace == marketplace)
        return {
            "Authorization": "Bearer " + self.token(profile.account).json()["access_token"],
            "Amazon-Advertising-API-ClientId": self.settings(profile.account)["client_id"],
            "Amazon-Advertising-API-Scope": profile.profile_id,
        }

    def send(self, method, path, marketplace="GB", headers=None, **options):
        endpoint = self.settings("fe" if marketplace in ("JP", "AU") else "eu")["endpoint"]
        return self.http.request(
            method, endpoint + path, headers=headers or self.headers(marketplace), **options
        )

    def create(self, marketplace="GB", start=start, end=end, headers=None, name="a", **changes):
        configuration = {
            "adProduct": AD_PRODUCTS[changes.get("reportTypeId", "sp")[:2]],
            "reportTypeId": "spCampaigns",
            "groupBy": ["campaign"],
            "columns": ["date", "campaignId", "cost"],
            "timeUnit": "DAILY",
            "format": "GZIP_JSON",
            **changes,
        }
        body = {"name": name, "startDate": str(start), "endDate": str(end), "configuration": configuration}
        return self.send("POST", "/reporting/reports", marketplace, headers, json=body)

    def poll(self, created, marketplace="GB", method="GET"):
        return self.send(method, "/reporting/reports/" + created.json()["reportId"], marketplace)

    def link(self, marketplace="GB", **changes):
        created = self.create(marketplace, **changes)
        self.wait(seconds=850)
        return self.poll(created, marketplace).json()["url"]

    def rows(self, url):
        return json.loads(gzip.decompress(self.http.get(url).content), parse_float=Decimal)


@pytest.fixture
def caller():
    with httpx.Client(trust_env=False, verify=False) as http:
        caller = AdsCaller(http)
        with caller.amazon:
            yield caller


@pytest.fixture
def seller(caller):
    caller.amazon.sp_api.catalogue.add_listing("eu", "MAT", quantity=8, lead_time_days=2, price="20.00")
    return Seller(caller)

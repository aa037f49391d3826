"""python-amazon-ad-api, written against the real Amazon, must get along with the sandbox."""

import os
from urllib.parse import urlsplit

import pytest
from ad_api.api import Profiles, Reports


@pytest.fixture
def connect(caller, monkeypatch):
    # The library's imports are circular unless `ad_api.api` comes first.
    from ad_api.auth import AccessTokenClient, access_token_client

    for name in list(os.environ):
        if name.startswith("AD_API_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setattr(AccessTokenClient, "scheme", "http://")
    monkeypatch.setattr(AccessTokenClient, "host", urlsplit(caller.amazon.url).netloc)
    monkeypatch.setattr(access_token_client, "cache", {})
    settings = caller.settings()

    def connect(api, **scope):
        credentials = {name: settings[name] for name in ("client_id", "client_secret", "refresh_token")}
        client = api(credentials=credentials | scope, verify_additional_credentials=bool(scope), timeout=10)
        client.endpoint = settings["endpoint"]
        return client

    return connect


def test_an_outside_client_finds_a_profile_and_reads_its_true_spend(caller, connect):
    profiles = {each["countryCode"]: each for each in connect(Profiles).list_profiles().payload}
    assert profiles.keys() == {"UK", "DE"}

    reports = connect(Reports, profile_id=str(profiles["UK"]["profileId"]))
    configuration = {
        "adProduct": "SPONSORED_PRODUCTS",
        "reportTypeId": "spCampaigns",
        "groupBy": ["campaign"],
        "columns": ["date", "campaignId", "cost"],
        "timeUnit": "DAILY",
        "format": "GZIP_JSON",
    }
    body = {"startDate": str(caller.start), "endDate": str(caller.end), "configuration": configuration}
    report_id = reports.post_report(body=body).payload["reportId"]
    assert reports.get_report(reportId=report_id).payload["status"] == "PENDING"
    caller.wait(seconds=850)
    url = reports.get_report(reportId=report_id).payload["url"]
    rows = reports.download_report(url=url, format="data").payload

    truth = caller.amazon.ads.totals(caller.start, caller.end)
    spend = sum(totals.cost for key, totals in truth.items() if key[:2] == ("GB", "SP"))
    assert sum(round(row["cost"] * 100) for row in rows) == spend * 100 > 0
    assert reports.delete_report(reportId=report_id).payload["reportId"] == report_id

import pytest

from sellerflow.sandbox import Sandbox


def test_a_token_lasts_an_hour_or_until_it_is_expired(caller):
    headers = caller.headers()
    caller.wait(seconds=3599)
    assert caller.create(headers=headers).status_code == 200
    caller.wait(seconds=1)
    answer = caller.create(headers=headers)
    assert answer.status_code == 401
    assert answer.json() == {"message": "Unauthorized exception while handling 3P Request: Invalid token"}
    headers = caller.headers()
    caller.amazon.expire_tokens()
    assert caller.create(headers=headers).status_code == 401


def test_wrong_and_revoked_credentials_are_told_apart(caller):
    def outcome(**changes):
        answer = caller.token(**changes)
        return answer.status_code, answer.json().get("error")

    assert outcome(client_secret="wrong") == (401, "invalid_client")
    assert outcome(refresh_token=caller.settings("fe")["refresh_token"]) == (400, "invalid_grant")
    caller.amazon.revoke("eu")
    assert (outcome(), outcome(account="fe")) == ((400, "invalid_grant"), (200, None))
    caller.amazon.restore("eu")
    assert outcome() == (200, None)


def test_a_consent_code_works_once_for_five_minutes_and_one_address(caller):
    address = "http://127.0.0.1/back"

    def redeem(code, to=address):
        return caller.token(grant_type="authorization_code", code=code, redirect_uri=to).status_code

    good, misdirected, late = (caller.amazon.login.consent("eu", address) for _ in range(3))
    assert [redeem(good), redeem(good), redeem(misdirected, address + "2")] == [200, 400, 400]
    caller.wait(minutes=5)
    assert redeem(late) == 400


def test_a_selling_partner_token_does_not_open_the_ads_api(caller):
    other = caller.amazon.login.credentials["eu", "sp_api"]
    form = {name: getattr(other, name) for name in caller.settings() if hasattr(other, name)}
    token = caller.token(**form).json()["access_token"]
    headers = {"Authorization": f"Bearer {token}", "Amazon-Advertising-API-ClientId": other.client_id}
    assert caller.send("GET", "/v2/profiles", headers=headers).status_code == 401


def test_profiles_are_those_of_the_account_on_the_hosts_region(caller):
    found = caller.send("GET", "/v2/profiles").json()
    seller_id = caller.amazon.settings()["accounts"]["eu"]["seller_id"]
    assert [(each["countryCode"], each["timezone"], each["accountInfo"]["id"]) for each in found] == [
        ("UK", "Europe/London", seller_id),
        ("DE", "Europe/Paris", seller_id),
    ]
    assert found[0]["profileId"] == int(caller.amazon.ads.profiles[0].profile_id)
    assert caller.send("GET", "/v2/profiles", "JP", caller.headers("GB")).json() == []


def test_a_read_only_profile_is_listed_only_on_request(caller):
    caller.amazon.ads.add_profile("eu", "IN", "vendor").read_only = True
    query = "?accessLevel=view&apiProgram=report"
    queries = ("", query, query + "&profileTypeFilter=vendor")
    assert [len(caller.send("GET", "/v2/profiles" + each).json()) for each in queries] == [2, 3, 1]


def test_a_profile_is_closed_to_other_regions_and_clients_and_once_removed(caller):
    headers = caller.headers()
    assert "does not have access to profile" in caller.create("JP", headers=headers).text
    other_client = {**headers, "Amazon-Advertising-API-ClientId": caller.settings("fe")["client_id"]}
    assert "clientId does not match token" in caller.create(headers=other_client).text
    del caller.amazon.ads.profiles[0]
    assert "does not have access to profile" in caller.create(headers=headers).text
    assert caller.amazon.count("create_report", 401) == 3


def test_a_report_request_must_say_it_is_json(caller):
    def status(media_type):
        return caller.create(headers={**caller.headers(), "Content-Type": media_type}).status_code

    assert [status("text/plain"), status("application/vnd.createasyncreportrequest.v3+json")] == [400, 200]


def test_a_link_is_signed_takes_no_other_credential_and_expires(caller):
    url, get = caller.link(), caller.http.get
    assert get(url, headers=caller.headers()).status_code == 400
    assert "<Code>SignatureDoesNotMatch</Code>" in get(url.replace("Expires=3600", "Expires=7200")).text
    assert get(url.partition("?")[0]).status_code == 403
    caller.wait(seconds=3599)
    assert get(url).status_code == 200
    caller.wait(seconds=1)
    assert "Request has expired" in get(url).text


def test_polling_again_replaces_an_expired_link(caller):
    created = caller.create()
    caller.wait(hours=1)
    url = caller.poll(created).json()["url"]
    caller.amazon.expire_links()
    assert caller.http.get(url).status_code == 403
    assert caller.rows(caller.poll(created).json()["url"])


@pytest.mark.parametrize("marketplaces", [["GB", "US"], ["UK"], []])
def test_an_impossible_account_is_refused_by_name(marketplaces):
    with pytest.raises(ValueError, match="Account shop"):
        Sandbox(accounts={"shop": marketplaces})

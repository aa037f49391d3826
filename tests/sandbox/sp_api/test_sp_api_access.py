import pytest

from tests.support.seller import TRANSACTIONS, Seller

STORES = "/sellers/v1/marketplaceParticipations"


def details(answer):
    [error] = answer.json()["errors"]
    assert (answer.status_code, error["code"]) == (403, "Unauthorized")
    return error["details"]


def test_settings_hold_only_the_apis_asked_for(caller):
    def tables(**apis):
        return {"ads", "sp_api"} & set(caller.amazon.settings(**apis)["accounts"]["eu"])

    assert (tables(), tables(sp_api=True), tables(ads=False, sp_api=True)) == (
        {"ads"},
        {"ads", "sp_api"},
        {"sp_api"},
    )


def test_participations_list_the_accounts_stores(seller):
    stores = [each["marketplace"] for each in seller.send("GET", STORES).json()["payload"]]
    assert [(each["countryCode"], each["defaultCurrencyCode"]) for each in stores] == [
        ("GB", "GBP"),
        ("DE", "EUR"),
    ]


def test_only_the_details_tell_one_403_from_another(seller):
    token = seller.token()
    assert "revoked, malformed or invalid" in details(seller.send("GET", STORES, token + "x"))
    assert details(seller.send("GET", STORES, Seller(seller.caller, "fe").token())) == ""
    assert details(seller.send("GET", STORES, seller.caller.token().json()["access_token"])) == ""
    seller.wait(hours=1)
    assert details(seller.send("GET", STORES, token)) == "The access token you provided has expired."
    seller.state.roles["eu"].remove("Finance and Accounting")
    assert (details(seller.send("GET", TRANSACTIONS)), seller.create_document().status_code) == ("", 201)
    seller.state.expired_secrets.add("eu")
    assert details(seller.create_document()) == "The LWA secret token you provided has expired."


@pytest.mark.parametrize("agent", ["", "python-httpx/0.28", "a/1 (Language=Python/3; " + "x" * 480 + ")"])
def test_a_malformed_user_agent_is_refused(seller, agent):
    assert seller.send("GET", STORES, agent=agent).status_code == 400


def test_one_seller_cannot_read_anothers_feed(seller):
    created = seller.create(content=b"{}")
    assert [each.feed(created).status_code for each in (seller, Seller(seller.caller, "fe"))] == [200, 404]

from datetime import timedelta

from sp_api.api.inventories.inventories import Inventories

from tests.support.seller import DE, GB


def summaries(seller, place=DE, **query):
    seller.wait(seconds=1)
    params = {"granularityType": "Marketplace", "granularityId": place, "marketplaceIds": place}
    return seller.send("GET", "/fba/inventory/v1/summaries", params=params | query)


def skus(answer):
    return [row["sellerSku"] for row in answer.json()["payload"]["inventorySummaries"]]


def test_answers_match_amazons_schema(checker, seller):
    check = checker("fbaInventory.json")
    seller.state.fba_inventory.page_size = 25
    first = check("getInventorySummaries", summaries(seller, details="true")).json()
    token = first["pagination"]["nextToken"]
    assert skus(check("getInventorySummaries", summaries(seller, details="true", nextToken=token)))
    check("getInventorySummaries", summaries(seller, granularityType="Country"), 400)


def test_a_token_lasts_thirty_seconds_and_needs_the_same_parameters(seller):
    seller.state.fba_inventory.page_size = 25
    token = summaries(seller).json()["pagination"]["nextToken"]
    assert summaries(seller, nextToken=token, details="true").status_code == 400
    seller.wait(seconds=27)
    assert "pagination" not in summaries(seller, nextToken=token).json()
    assert (
        summaries(seller, nextToken=token).json()["errors"][0]["message"]
        == "Next token is invalid or expired"
    )


def test_details_come_only_on_request_and_the_total_includes_inbound(seller):
    assert "inventoryDetails" not in summaries(seller).text
    rows = summaries(seller, details="true").json()["payload"]["inventorySummaries"]
    inbound = [row for row in rows if row["inventoryDetails"]["inboundShippedQuantity"]]
    assert inbound
    for row in inbound:
        details = row["inventoryDetails"]
        assert row["totalQuantity"] >= details["fulfillableQuantity"] + details["inboundShippedQuantity"]


def test_a_start_time_misses_changes_to_inbound_stock(seller):
    since, trade = seller.caller.now, seller.amazon.trade
    before = {each.product.sku: each for each in trade.fba_stock("eu", "DE")}
    seller.wait(days=1)
    changed = {each.product.sku for each in trade.fba_stock("eu", "DE") if each != before[each.product.sku]}
    assert set() < set(skus(summaries(seller, startDateTime=since.isoformat()))) < changed
    assert summaries(seller, startDateTime=(since - timedelta(600)).isoformat()).status_code == 400


def test_one_marketplace_a_call_two_calls_a_second_and_either_role(seller):
    assert summaries(seller, marketplaceIds=f"{DE},{GB}").status_code == 400
    for roles, status in (({"Pricing"}, 403), ({"Product Listing"}, 200), ({"Amazon Fulfillment"}, 200)):
        seller.state.roles["eu"] = roles
        assert summaries(seller).status_code == status
    assert [seller.send("GET", "/fba/inventory/v1/summaries").status_code for _ in range(2)] == [400, 429]


def test_a_third_party_client_reads_every_page(seller, connect):
    seller.state.fba_inventory.page_size = 25
    client = connect(Inventories)
    first = client.get_inventory_summary_marketplace(details=True)
    last = client.get_inventory_summary_marketplace(details=True, nextToken=first.next_token)
    rows = first.payload["inventorySummaries"] + last.payload["inventorySummaries"]
    assert {row["sellerSku"]: row["inventoryDetails"]["fulfillableQuantity"] for row in rows} == {
        each.product.sku: each.fulfillable for each in seller.amazon.trade.fba_stock("eu", "DE")
    }

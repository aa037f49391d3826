"""`feeds explain`, the view `analytics.listings`, and how the controls match the SKUs that an operator names."""

import re

import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds.controls.explain import list_holds
from sellerflow.feeds.controls.unsent import forget
from sellerflow.feeds.model.reasons import REASONS
from sellerflow.feeds.status.summary import summarise_recording, summarise_sending
from sellerflow.sandbox import Issue
from tests.support.merchant import text
from tests.support.services import query

pytestmark = pytest.mark.usefixtures("default_settings")


async def test_explain_says_why_a_price_is_live_and_why_the_wanted_one_has_not_gone(merchant, tmp_path):
    merchant.catalogue.add_listing("eu", merchant.sku, price=20)
    for name, price in (("monday.csv", 21), ("tuesday.csv", 2100)):
        merchant.save(tmp_path / name, f"sku,marketplace,price\n{merchant.sku},DE,{price}")
        await merchant.enqueue("price", tmp_path / name)
        await merchant.send()
        merchant.clock.advance(days=1)
    said = await merchant.explain(f" {merchant.sku} ")
    assert "DE price | price 2100.00 | price 21.00 | price 21" in said
    assert "Nov 02 06:00 | DE price | price 20.00 -> 21.00 | monday.csv of Nov 02 06:00 | accepted" in said
    assert (
        "from tuesday.csv of Nov 03 06:00, are held since Nov 03 06:00, because price would go from 21.00"
        in said
    )

    merchant.catalogue.add_listing("eu", merchant.sku, price=25)
    assert "not the last that sellerflow sent" in await merchant.explain()
    merchant.amazon.faults.add("search_listings", "error")
    assert "could not be read just now" in await merchant.explain()

    (row,) = await merchant.query("SELECT * FROM analytics.listings")
    assert (row.marketplace, row.wanted, row.accepted) == ("DE", {"price": "2100.00"}, {"price": "21.00"})
    assert (row.wanted_from, row.accepted_from, row.waits_for) == ("tuesday.csv", "monday.csv", "held")


async def test_a_price_that_a_later_one_overtook_is_in_the_history(merchant):
    merchant.catalogue.add_listing("eu", merchant.sku, price=20)
    merchant.set(patch_below=0, max_wait=0)
    for price in (21, 22):
        await merchant.prices(price)
        await merchant.send()
    assert f"Feed {merchant.feeds.all()[1].id} holds price 22.00" in await merchant.explain()
    merchant.clock.advance(minutes=1)
    await merchant.send()
    assert (await merchant.explain()).count("| accepted") == 2


async def test_status_explain_and_the_view_give_one_reason(merchant, database):
    merchant.catalogue.add_listing("eu", "FBA", fba=True)
    held, rejected, restocked, *_ = merchant.skus
    merchant.catalogue.reject = lambda _, message: Issue("1", "No") if message["sku"] == rejected else None
    await merchant.stock({"FBA": 1, "TYPO": 1, rejected: 1, restocked: 0})
    await merchant.reprice("10", [held, restocked])
    await merchant.send()
    await merchant.stock({restocked: 5})
    # The view reads the database's own clock, and the stock must be fresh by that one too.
    merchant.set(max_stock_age="3650d")
    await merchant.send()
    expected = {"FBA": "fba", "TYPO": "unlisted", rejected: "rejected", restocked: "price"}

    query(
        database,
        "CREATE ROLE reader; GRANT USAGE ON SCHEMA analytics TO reader; GRANT SELECT ON analytics.listings TO reader",
    )
    try:
        rows = query(
            f"{database}&options=-crole%3Dreader",
            "SELECT sku, waits_for FROM analytics.listings WHERE kind = 'inventory'",
        )
    finally:
        query(database, "DROP OWNED BY reader; DROP ROLE reader")
    assert dict(rows) == expected
    assert (await merchant.marketplace_status("inventory")).blocked_by == {"unlisted": 1, "price": 1}
    for sku, reason in expected.items():
        assert REASONS[reason].advice in await merchant.explain(sku)


async def test_every_code_of_the_sql_function_has_its_meaning(merchant):
    (row,) = await merchant.query("SELECT pg_get_functiondef('sellerflow.feed_reason'::regproc) AS source")
    codes = set(re.findall(r"THEN '(\w+)'::text", row.source))
    assert codes | {"paused", "shadow", "off", "sender"} == set(REASONS)


async def test_a_run_names_what_it_holds_and_every_hold_can_be_listed(merchant):
    stores = ["DE", "FR"]
    await merchant.reprice("1.01", marketplaces=stores)
    await merchant.send()
    rows = [{"sku": sku, "marketplace": code, "price": 5000} for sku in merchant.skus[:9] for code in stores]
    said = [
        text(summarise_recording(await merchant.enqueue("price", rows))),
        text(summarise_sending(await merchant.send())),
        text(*await list_holds(merchant.runtime)),
    ]
    for each in said:
        assert all(f"{row['sku']} | {row['marketplace']}" in each for row in rows)


@pytest.mark.parametrize("patch_below", [0, 100])
async def test_a_run_that_fails_names_the_skus(merchant, patch_below):
    merchant.set(patch_below=patch_below)
    merchant.feeds.add_fault("FATAL", times=None, applied=0)
    merchant.amazon.faults.add("patch_listing", "error")
    await merchant.reprice("1.01", merchant.skus[:2])
    (failure,) = (await merchant.send()).failures
    assert all(sku in failure for sku in merchant.skus[:2])


async def test_a_sku_matches_despite_spaces_and_one_that_matches_nothing_changes_nothing(merchant):
    held, fine = merchant.skus[:2]
    await merchant.reprice("10", [held])
    await merchant.reprice("1.01", [fine])
    await merchant.send()
    for skus, complaint in [
        ([held, "TYPO"], "nothing is recorded for TYPO"),
        ([held.lower()], f"Did you mean {held}"),
        ([held, fine], f"{fine}: nothing that matches is held"),
        ([" "], "empty"),
    ]:
        with pytest.raises(BadInput, match=complaint):
            await merchant.release(skus=skus)
    with pytest.raises(BadInput, match="nothing that matches is unsent"):
        await merchant.discard(skus=[fine])
    with pytest.raises(BadInput, match="share their stock"):
        await merchant.discard("inventory", marketplace="DE")
    assert await merchant.release(skus=[f"{held} "]) == 1


async def test_a_forgotten_sku_is_left_alone_until_it_is_named_again(merchant):
    gone, kept = skus = merchant.skus[:2]
    await merchant.stock(dict.fromkeys(skus, 5))
    await merchant.reprice("1.01", skus)
    await merchant.send()
    await merchant.reprice("10", [gone])
    assert f"no longer managing {gone}" in text(await forget(merchant.runtime, "eu", [f"{gone} "]))

    merchant.catalogue.add_listing("eu", gone, price=33)
    await merchant.stock({kept: 4}, zero_missing=True)
    await merchant.audit()
    await merchant.send()
    assert (merchant.quantity(gone), merchant.price(gone)) == (5, 33) and not await merchant.alarms()
    with pytest.raises(BadInput, match="nothing is recorded"):
        await forget(merchant.runtime, "eu", [gone])

    await merchant.stock({gone: 2})
    await merchant.send()
    assert merchant.quantity(gone) == 2


async def test_shadow_mode_has_amazon_check_a_sample_and_stores_nothing(merchant):
    merchant.set_account(feed_mode="shadow")
    rows = [
        {"sku": sku, "quantity": 3, "lead_time_days": 45 if sku == merchant.sku else ""}
        for sku in merchant.skus
    ]
    await merchant.enqueue("inventory", rows)
    await merchant.listing("PARTIAL_UPDATE", color="red")
    said = text(summarise_sending(await merchant.send()))
    assert "Amazon checked 6 messages, stored none, and found 1 issue" in said
    assert f"{merchant.sku} | GB inventory | ERROR" in said
    assert not merchant.writes() and not merchant.catalogue.history

    merchant.amazon.sp_api.read_only.add("eu")
    merchant.clock.advance(minutes=5)
    outcome = await merchant.send()
    assert "Product Listing" in outcome.warnings[0] and len(outcome.previews) == 2

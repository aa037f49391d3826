"""A SKU that was never audited or sent is read from Amazon before its first value goes."""

import pytest

from sellerflow.feeds.status.summary import summarise_sending


@pytest.fixture(autouse=True)
def read_first(merchant):
    merchant.set(read_first=True)


@pytest.mark.parametrize("patch_below", [0, 100])
async def test_a_first_price_that_lost_its_decimal_point_is_held_without_an_audit(merchant, patch_below):
    merchant.set(patch_below=patch_below)
    odd, fine = merchant.skus[:2]
    before = {sku: merchant.price(sku) for sku in (odd, fine)}
    await merchant.prices(before[odd] * 100, skus=[odd])
    await merchant.prices(before[fine] + 1, skus=[fine])
    assert (await merchant.send()).held == 1
    assert (merchant.price(odd), merchant.price(fine)) == (before[odd], before[fine] + 1)

    await merchant.prices(before[odd] + 2, skus=[odd])
    await merchant.prices(before[fine] + 2, skus=[fine])
    assert (await merchant.send()).total("accepted") == 2 and merchant.amazon.count("search_listings") == 1


@pytest.mark.parametrize("quantity", [0, 900])
async def test_an_undeclared_fba_sku_gets_no_quantity_without_an_audit(merchant, quantity):
    merchant.set(patch_below=100)
    merchant.catalogue.add_listing("eu", "FBA", fba=True)
    await merchant.stock({"FBA": quantity, merchant.sku: quantity})
    outcome = await merchant.send()
    assert (merchant.quantity("FBA"), merchant.quantity(), outcome.pending) == (None, quantity, 0)
    assert "only Amazon fulfils FBA" in outcome.warnings[0]


@pytest.mark.parametrize(("zeros", "held"), [(6, 0), (7, 7)])
async def test_a_first_snapshot_is_judged_against_the_stock_on_amazon(merchant, zeros, held):
    merchant.set(patch_below=100)
    await merchant.stock(dict.fromkeys(merchant.skus, 3) | dict.fromkeys(merchant.skus[:zeros], 0))
    outcome = await merchant.send()
    assert (outcome.held, outcome.total("accepted")) == (held, 12 - held)


async def test_first_stock_goes_through_a_store_that_lists_it_and_a_typo_is_named(merchant):
    merchant.catalogue.add_listing("eu", "ONLY-SE", ["SE"], quantity=1)
    await merchant.stock({"ONLY-SE": 8, "TYPO": 8})
    note = summarise_sending(await merchant.send()).notes[-1]
    assert merchant.quantity("ONLY-SE") == 8 and "1 not listed on Amazon, such as TYPO" in note


async def test_what_an_audit_has_read_is_not_read_again(merchant):
    await merchant.prices(merchant.price() + 1)
    await merchant.audit()
    assert (await merchant.send()).total("accepted") == merchant.amazon.count("search_listings") == 1


async def test_a_sell_out_goes_with_a_warning_if_amazon_cannot_be_read(merchant):
    merchant.set(patch_below=100)
    merchant.amazon.faults.add("search_listings", "error")
    await merchant.stock({merchant.sku: 0})
    outcome = await merchant.send()
    assert merchant.quantity() == 0 and "could not be read" in outcome.warnings[0]


async def test_a_long_first_reading_keeps_no_other_work_back(merchant):
    merchant.set(patch_below=100)
    merchant.catalogue.size = 1001
    skus = merchant.catalogue.skus("eu")
    rows = [{"sku": sku, "marketplace": "DE", "price": merchant.price(sku) + 1} for sku in skus]
    await merchant.enqueue("price", rows)
    await merchant.stock({merchant.sku: 3})
    await merchant.send()
    operations = [call.operation for call in merchant.amazon.calls]
    assert operations.index("patch_listing") < 5 and len(merchant.feeds.all()[0].messages) == 1001

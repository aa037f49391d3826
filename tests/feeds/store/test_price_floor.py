"""The fees that these tests post are 15% of what the buyer paid, and 3.00 a unit."""

from datetime import timedelta
from decimal import Decimal

import pytest

from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.feeds.status.summary import summarise_recording, summarise_status
from sellerflow.sources.costs.importing import import_costs
from tests.support.costs import post
from tests.support.merchant import text
from tests.support.services import query
from tests.support.shop import failures

SALE = {"sale_start": "2026-11-01", "sale_end": "2026-12-01"}
GOODS, TAX = "ProductCharges>OurPricePrincipal", "Tax>OurPriceTax"
COMMISSION, FULFILMENT = "AmazonFees>Commission", "AmazonFees>FBAPerUnitFulfillmentFee"
TAXED = {GOODS: 40, TAX: 8, COMMISSION: "-7.20", FULFILMENT: -6}
UNTAXED = {GOODS: 48, COMMISSION: "-7.20", FULFILMENT: -6}
FLOOR = "floor of 15.00 EUR = cost 7.25 + commission 2.25 (15%) + other fees 3.00 + VAT 2.50 (20%)"


async def set_costs(merchant, skus, amount="7.25", currency="EUR", account="", **more):
    rows = [{"sku": sku, "unit_cost": amount, "currency": currency, **more} for sku in skus]
    await import_costs(merchant.runtime, rows, account)


async def holds(merchant, price, skus, marketplace="DE", account="eu"):
    """What a dry run would hold, by SKU."""
    rows = [{"sku": sku, "marketplace": marketplace, "price": price} for sku in skus]
    recorded = await merchant.enqueue("price", rows, account, dry_run=True)
    return {each.sku: each.held for each in recorded.examples if each.held}


@pytest.fixture
async def priced(merchant):
    """Its first SKU is live at 20.00 and breaks even at 15.00."""
    await merchant.prices("20", skus=merchant.skus[:2])
    await merchant.send()
    await set_costs(merchant, [merchant.sku])
    post(merchant, merchant.sku, TAXED)
    return merchant


async def test_a_price_below_the_floor_is_held_with_its_sum_and_a_release_passes_it_for_good(priced):
    costed, uncosted = skus = priced.skus[:2]
    assert not await holds(priced, "15.00", skus)
    reason = f"price 14.99 is below its {FLOOR}"
    assert await holds(priced, "14.99", skus) == {costed: reason}
    assert reason in text(summarise_recording(await priced.prices("14.99", skus=skus)))
    await priced.send()
    assert (priced.price(costed), priced.price(uncosted)) == (20, Decimal("14.99"))
    assert reason in await priced.explain() and reason in text(
        summarise_status(await priced.status(), priced.runtime.settings)
    )
    since = (await priced.marketplace_status()).held_since
    await priced.prices("14.99", skus=skus)
    assert (await priced.marketplace_status()).held_since == since
    assert reason in (await priced.alarms())["feeds eu DE price hold"].reason

    assert await priced.release() == 1
    assert not (await priced.prices("14.99")).held
    await priced.send()
    priced.clock.advance(days=1)
    recorded = await priced.prices("14.99")
    assert (recorded.resent, recorded.held) == (1, 0)
    assert not (await priced.prices("14.99", min_price="10")).held
    await priced.send()
    assert priced.price() == Decimal("14.99") and not await priced.alarms()

    assert (await priced.prices("16")).held == 0
    await priced.send()
    await priced.undo()
    await priced.prices("21", skus=[uncosted])
    await priced.send()
    assert priced.price() == Decimal("14.99")


async def test_a_new_sale_or_a_raise_is_held_until_the_floor_falls(priced):
    assert not (await priced.prices("20", sale_price="16", **SALE)).held
    await priced.send()
    await set_costs(priced, [priced.sku], "14")
    assert not (await priced.prices("20", sale_price="16", max_price="90", **SALE)).held
    (held,) = (await priced.prices("20", sale_price="15.50", **SALE)).examples
    assert held.held.startswith("sale price 15.50 is below its floor of 24.88 EUR")
    (held,) = (await priced.prices("21", sale_price="clear")).examples
    assert held.held.startswith("price 21.00 is below its floor")
    assert (await holds(priced, "9", [priced.sku]))[priced.sku].startswith(
        "price would go from 20.00 to 9.00, and price 9.00 is below its floor"
    )

    await set_costs(priced, [priced.sku], "7.25")
    assert not (await priced.prices("21")).held
    assert (await priced.prices("14")).held
    await set_costs(priced, [priced.sku], "clear")
    assert not (await priced.prices("14")).held


async def test_a_held_cut_delays_no_stock_but_a_restock_waits_for_a_held_raise(priced):
    await priced.stock({priced.sku: 5})
    await priced.send()
    assert (await priced.prices("14")).held
    for quantity in (4, 0, 9, 0):
        await priced.stock({priced.sku: quantity})
        await priced.send()
        assert (priced.quantity(), priced.price()) == (quantity, 20)
    await set_costs(priced, [priced.sku], "14")
    assert (await priced.prices("21")).held
    await priced.stock({priced.sku: 9})
    await priced.send()
    assert priced.quantity() == 0


async def test_a_restock_waits_for_a_held_price_that_would_end_a_deeper_sale(priced):
    await priced.stock({priced.sku: 0})
    await priced.prices("20", sale_price="15", **SALE)
    await priced.send()
    await set_costs(priced, [priced.sku], "14")
    await priced.stock({priced.sku: 9})
    for price, sale in (("20", {"sale_price": "18", **SALE}), ("19", {"sale_price": "clear"})):
        assert (await priced.prices(price, **sale)).held
        await priced.send()
        assert priced.quantity() == 0


async def test_a_corrected_cost_frees_a_first_price_with_any_later_snapshot(merchant):
    for cost, sku, held in (("500", merchant.sku, 1), ("5", merchant.skus[1], 0)):
        await set_costs(merchant, [merchant.sku], cost)
        await merchant.prices("20", skus=[sku])
        assert len((await merchant.status()).holds) == held


async def test_a_first_price_is_judged_once_it_is_read_and_a_live_one_is_never_held(
    merchant, default_settings
):
    same, cut = skus = merchant.skus[:2]
    await set_costs(merchant, skus, "500")
    live = merchant.live_prices()
    assert (await holds(merchant, "20", [same]))[same].endswith("unless Amazon has that price already")
    await merchant.reprice("1", [same])
    await merchant.reprice("0.95", [cut])
    assert not await merchant.alarms()
    await merchant.send()
    assert merchant.live_prices() == live
    assert [each.sku for each in (await merchant.status()).holds] == [cut]


async def test_the_floor_follows_each_skus_fees_and_vat(merchant):
    skus = taxed, untaxed, fee_vat, unknown_fee, unsold = merchant.skus[:5]
    await set_costs(merchant, skus)
    await set_costs(merchant, skus, "99", valid_from="2030-01-01")
    alone = "7.25 EUR = cost 7.25 + commission 0.00 (0%) + VAT 0.00 (0%), with no recent sale to show its own fees"
    assert (await holds(merchant, "5", [unsold]))[unsold].endswith(alone)

    post(merchant, taxed, TAXED | {"Shipping>ShippingPrincipal": 0, "AmazonFees>ShippingChargeback": -9})
    post(merchant, taxed, TAXED | {FULFILMENT: -30}, days_ago=100)
    post(merchant, taxed, TAXED | {FULFILMENT: -30}, marketplace="FR")
    post(merchant, taxed, {GOODS: -40, "AmazonFees>RefundCommission": -5}, kind="Refund")
    post(merchant, unknown_fee, TAXED | {FULFILMENT: -4, "AmazonFees>NewLevy": -2})
    post(merchant, "BOOK", {GOODS: 100, TAX: 7, COMMISSION: "-8.56"})
    by_store = "9.62 EUR = cost 7.25 + commission 0.77 (8%) + VAT 1.60 (20%), with no recent"
    assert by_store in (await holds(merchant, "5", [unsold]))[unsold]

    post(merchant, untaxed, UNTAXED)
    post(merchant, fee_vat, TAXED | {f"{COMMISSION}>Tax": "-1.44", f"{FULFILMENT}>Tax": "-1.20"})
    held = await holds(merchant, "5", skus)
    assert held[taxed].endswith(FLOOR) and held[unknown_fee].endswith(FLOOR)
    assert held[untaxed].endswith(
        "12.06 EUR = cost 7.25 + commission 1.81 (15%) + other fees 3.00 + VAT 0.00 (0%)"
    )
    assert held[fee_vat].endswith(
        "16.61 EUR = cost 7.25 + commission 2.99 (18%) + other fees 3.60 + VAT 2.77 (20%)"
    )

    merchant.set_account(profit={"vat_rates": {"DE": 0.2, "IT": 0.21}, "reclaims_fee_vat": True})
    held = await holds(merchant, "5", skus)
    assert all(held[sku].endswith(FLOOR) for sku in skus[:4]) and by_store in held[unsold]
    held = await holds(merchant, "5", [unsold], "IT")
    assert "8.77 EUR = cost 7.25 + commission 0.00 (0%) + VAT 1.52 (21%)" in held[unsold]


async def test_a_cost_is_converted_and_tax_on_top_is_no_part_of_a_price(merchant):
    sku, login = merchant.sku, merchant.values["accounts"]["eu"]
    merchant.values["accounts"]["us"] = login | {"region": "na", "marketplaces": ["US"]}
    merchant.set()
    await set_costs(merchant, [sku], "5")
    withheld = {"Tax>MarketplaceFacilitatorTax-Principal": -4}
    post(merchant, sku, UNTAXED | {TAX: 4} | withheld, "US", "USD", account="us")
    assert not await holds(merchant, "1", [sku], "US", "us")

    day = merchant.clock.now().date() - timedelta(3)
    rates = "INSERT INTO raw.ecb_exchange_rates VALUES ('EUR', %s, 1, %s), ('USD', %s, 1.1, %s)"
    query(merchant.values["database_url"], rates, *[day] * 4)
    held = await holds(merchant, "9.99", [sku], "US", "us")
    assert held[sku].endswith(
        "floor of 10.00 USD = cost 5.50 (5 EUR) + commission 1.50 (15%) + other fees 3.00"
    )
    await set_costs(merchant, [sku], "4", "USD", account="us")
    assert not await holds(merchant, "9.99", [sku], "US", "us")


async def test_with_pulled_settlements_the_floor_holds_only_the_skus_that_lose_on_each_sale(open_shop):
    shop = open_shop(apis=("sp_api",), settlements={"history_days": 14})
    amazon, loss_maker = shop.amazon, "SKL-00010-BK"
    amazon.trade.orders_per_day = 20
    assert not failures(await shop.night())
    costs = amazon.trade.unit_costs("eu")
    cent_less = {sku: amazon.sp_api.catalogue.price("eu", sku, "DE") - Decimal("0.01") for sku in costs}
    async with shop.runtime() as runtime:
        await import_costs(
            runtime, [{"sku": sku, "unit_cost": c.amount, "currency": c.currency} for sku, c in costs.items()]
        )
        rows = [{"sku": sku, "price": price} for sku, price in cent_less.items()]
        recorded = await record(
            runtime, "eu", "price", read_input(runtime, "eu", "price", rows), dry_run=True
        )
    held = {each.sku: each.held for each in recorded.examples if each.held}
    assert held.keys() == {loss_maker, "SCA-00011-RD"} and "no recent sale" not in held[loss_maker]

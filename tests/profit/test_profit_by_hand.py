"""One small shop on one day in Germany. Each expected figure shows its arithmetic."""

from datetime import date
from decimal import Decimal as D

from sellerflow.profit.settings import store_profit_settings
from tests.profit.profit_data import AMAZON, add_profile, add_spend, assert_identities, transaction
from tests.support.settlements import serve
from tests.support.shop import failures

DAY, NOON = date(2026, 10, 28), "2026-10-28T12:00:00Z"
TWO_MUGS = {
    "ProductCharges>OurPricePrincipal": "40.00",
    "Shipping>ShippingPrincipal": "3.00",
    "PromoRebates>OurPriceDiscount": "-4.00",
    "Tax>OurPriceTax": "7.60",
    "Tax>ShippingTax": "0.57",
    "Tax>OurPriceTaxDiscount": "-0.76",
    "AmazonFees>Commission>Base": "-6.00",
    "AmazonFees>Commission>Tax": "-1.14",
    "AmazonFees>FBAPerUnitFulfillmentFee": "-5.00",
    "AmazonFees>NewLevy>Base": "-1.00",
    "AmazonFees>NewLevy>Tax": "-0.19",
}
ONE_MUG_BACK = {
    "ProductCharges>OurPricePrincipal": "-20.00",
    "PromoRebates>OurPriceDiscount": "2.00",
    "Tax>OurPriceTax": "-3.42",
    "AmazonFees>Commission": "3.00",
    "AmazonFees>RefundCommission": "-0.60",
}
PAN = {"Product Charges>Principal": "59.50", "PromoRebates": "-11.90", "Amazon Fees>Commission": "-7.14"}
STORAGE = "Expenses>FBAFees>StorageBillingFee>FBAStorageFee"
LISTINGS = {
    # 23:30 UTC is already the 28th in Berlin.
    date(2026, 10, 27): [
        transaction("mugs", "Shipment", "2026-10-27T23:30:00Z", [("MUG", 2, TWO_MUGS)], status="DEFERRED_RELEASED")
    ],
    DAY: [
        transaction("pan", "Shipment", NOON, [('PAN-12\\"', 1, PAN)]),
        transaction("back", "Refund", NOON, [("MUG", 1, ONE_MUG_BACK)]),
        transaction("lost", "FBAInventoryReimbursement", NOON, [("MUG", 3, {"FBAInventoryReimbursement": "12.00"})]),
        transaction("rent", "ServiceFee", NOON, lines={f"{STORAGE}>Base": "-10.00", f"{STORAGE}>Tax": "-1.90"}),
        transaction("plan", "ServiceFee", NOON, lines={"Expenses>AmazonFees>Subscription": "-39.00"}),
        transaction("invoice", "ProductAdsPayment", NOON, lines={"Expenses>AdvertisingFee": "-500.00"}),
        transaction("payout", "Transfer", NOON, lines={"FundTransfer": "900.00"}),
    ],
    date(2026, 10, 30): [
        transaction("free", "Shipment", "2026-10-30T12:00:00Z", [("MUG", 2, TWO_MUGS)], DEFERRED_TRANSACTION_ID="mugs")
    ],
}  # fmt: skip
COLUMNS = ("units", "units_refunded", *AMAZON, "advertising", "cost_of_goods", "profit")


def figures(shop):
    """Each SKU's columns that are not zero."""
    assert_identities(shop.database)
    rows = shop.query("SELECT * FROM analytics.profit_by_sku_daily")
    assert [row.date for row in rows] == [DAY] * 3
    return {
        row.sku: {name: getattr(row, name) for name in COLUMNS if getattr(row, name) != 0} for row in rows
    }


async def restate(shop, **values):
    shop.values["accounts"]["eu"]["profit"] = values
    async with shop.runtime() as runtime:
        await store_profit_settings(runtime)
    return figures(shop)


async def test_a_day_worked_out_by_hand_and_then_restated_by_each_setting(open_shop):
    shop = open_shop(apis=["sp_api"])
    serve(shop, LISTINGS)
    add_profile(shop.database)
    assert not failures(await shop.night())
    add_profile(shop.database, "0", "Asia/Tokyo", "vendor")
    add_spend(shop.database, DAY, "SP", "9.00", [("a", "MUG", "5.00"), ("b", 'PAN-12"', "3.50")])
    add_spend(shop.database, DAY, "SB", "20.00", [("c", "", "20.00")])
    add_spend(shop.database, DAY, "SP", "70.00", [("d", "MUG", "70.00")], profile="0")
    shop.query("""
        INSERT INTO raw.seller_sku_costs (account, marketplace, sku, valid_from, unit_cost, currency) VALUES
            ('', '', 'MUG', '1970-01-01', 4, 'EUR'), ('', '', 'MUG', '2026-10-29', 99, 'EUR'),
            ('', '', 'PAN-12"', '1970-01-01', 25, 'USD');
        INSERT INTO raw.ecb_exchange_rates VALUES
            ('EUR', '2026-10-28', 1, '2026-10-28'), ('USD', '2026-10-28', 1.25, '2026-10-28')
    """)

    mug = {
        "units": 2,  # The release repeats them, and the three lost ones were not sold.
        "units_refunded": 1,
        "sales": D("43.00"),  # 40.00 + 3.00
        "promotions": D("-4.00"),
        "refunds": D("-18.00"),  # -20.00 + 2.00
        "fees": D("-9.74"),  # -6.00 - 1.14 - 5.00 + 3.00 - 0.60
        "reimbursements": D("12.00"),
        "other": D("-1.19"),  # -1.00 - 0.19
        "tax": D("3.99"),  # 7.60 + 0.57 - 0.76 - 3.42
        "advertising": D("-5.00"),  # The vendor's 70.00 is left out.
        "cost_of_goods": D("-8.00"),  # 2 x 4.00
        "profit": D("9.07"),  # 43.00 - 4.00 - 18.00 - 9.74 + 12.00 - 1.19 - 5.00 - 8.00
    }
    pan = {
        "units": 1,
        "sales": D("59.50"),
        "promotions": D("-11.90"),
        "fees": D("-7.14"),
        "advertising": D("-3.50"),
        "cost_of_goods": D("-20.00"),  # 25.00 / 1.25
        "profit": D("16.96"),  # 59.50 - 11.90 - 7.14 - 3.50 - 20.00
    }
    no_sku = {
        "fees": D("-39.00"),
        "storage": D("-11.90"),  # -10.00 - 1.90
        "advertising": D("-20.50"),  # -20.00 - (9.00 - 5.00 - 3.50)
        "profit": D("-71.40"),  # -39.00 - 11.90 - 20.50
    }
    plain = {"MUG": mug, 'PAN-12"': pan, None: no_sku}
    assert figures(shop) == plain

    # Amazon calculates the VAT on mugs, so the pan was sold free of it.
    assert await restate(shop, vat_rates={"DE": 0.19}) == plain
    assert await restate(shop, reclaims_fee_vat=True) == plain | {
        "MUG": mug
        | {
            "fees": D("-8.60"),  # -9.74 + 1.14
            "other": D("-1.00"),
            "tax": D("2.66"),  # 3.99 - 1.14 - 0.19
            "profit": D("10.40"),  # 9.07 + 1.14 + 0.19
        },
        None: no_sku | {"storage": D("-10.00"), "tax": D("-1.90"), "profit": D("-69.50")},  # -71.40 + 1.90
    }
    assert await restate(shop, resellable_share=0.75) == plain | {
        "MUG": mug | {"cost_of_goods": D("-5.00"), "profit": D("12.07")}  # (2 - 0.75 x 1) x 4.00
    }
    assert await restate(shop) == plain

    # VAT that Amazon withholds, as on an import, does not show that it calculates the seller's own.
    rename = "UPDATE raw.settlement_item_breakdowns SET path[2] = %s WHERE path[2] = %s"
    shop.query(rename, "MarketplaceFacilitatorVAT", "OurPriceTaxDiscount")
    assert await restate(shop, vat_rates={"DE": 0.19, "FR": 0.2}) == plain | {
        'PAN-12"': pan
        | {
            "sales": D("50.00"),  # 59.50 / 1.19
            "promotions": D("-10.00"),  # -11.90 / 1.19
            "tax": D("7.60"),  # 9.50 - 1.90
            "profit": D("9.36"),  # 16.96 - 7.60
        }
    }
    await restate(shop)

    shop.query("DELETE FROM raw.ecb_exchange_rates; DELETE FROM raw.seller_sku_costs WHERE unit_cost = 4")
    unknown = {"cost_of_goods": None, "profit": None}
    assert figures(shop) == {"MUG": mug | unknown, 'PAN-12"': pan | unknown, None: no_sku}

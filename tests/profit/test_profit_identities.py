"""Generated shops go through the real loader. The generator knows the column that it meant each line for."""

import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from sellerflow.profit.settings import store_profit_settings
from tests.profit.profit_data import AMAZON, add_profile, add_spend, assert_identities, transaction
from tests.support.settlements import serve
from tests.support.shop import failures

START = datetime(2026, 10, 26, tzinfo=UTC)
SKUS = ("A", "B", "=C", "ünï")
GOODS = ("ProductCharges>OurPricePrincipal", "Product Charges>Principal")
# Each path with its column and its sign on a sale.
ORDER_LINES = {
    "Shipping>ShippingPrincipal": ("sales", 1),
    "PromoRebates>OurPriceDiscount": ("promotions", -1),
    "Promo Rebates>ShippingDiscount": ("promotions", -1),
    "Tax>OurPriceTax": ("tax", 1),
    "Tax>ShippingTaxDiscount": ("tax", -1),
    "Tax>MarketplaceFacilitatorVAT-Principal": ("tax", -1),
    "MarketplaceFacilitatorTax-Shipping": ("tax", -1),
    "AmazonFees>Commission>Base": ("fees", -1),
    "AmazonFees>Commission>Tax": ("fees", -1),
    "AmazonFees>Commission>Promo": ("fees", 1),
    "AmazonFees>RefundCommission": ("fees", 1),
    "AmazonFees>ShippingChargeback>Tax": ("fees", -1),
    "AmazonFees>FixedClosingFee": ("fees", -1),
    "AmazonFees>DigitalServicesFee": ("fees", -1),
    "Amazon Fees>FBAPerUnitFulfillmentFee>Base": ("fees", -1),
    "AmazonFees>MoonLevy>Base": ("other", -1),
    "AmazonFees>MoonLevy>Tax": ("other", -1),
    "Novelty>Tax": ("other", -1),
    "Novelty>Shipping": ("other", 1),
}
# Each type with a path and its column.
CHARGES = (
    ("ServiceFee", "AmazonFees>FBAStorageFee>Base", "storage"),
    ("ServiceFee", "FBAFees>StorageBillingFee>FBAStorageFee>Tax", "storage"),
    ("ServiceFee", "FBAFees>FBALongTermStorageFee", "storage"),
    ("ServiceFee", "AmazonFees>Subscription", "fees"),
    ("ServiceFee", "FBAFees>SurpriseFee", "other"),
    ("FBAInventoryReimbursement", "FBAInventoryReimbursement", "reimbursements"),
    ("FBAInventoryReimbursement", "WAREHOUSE_LOST", "reimbursements"),
    ("Adjustment", "FBAReversedReimbursement", "reimbursements"),
    ("Adjustment", "Reserve", "other"),
    ("Retrocharge", "BaseTax", "tax"),
    ("Retrocharge", "Retrocharge>Tax", "tax"),
    ("ChargebackRefund", "ProductCharges", "refunds"),
    ("RemovalShipment", "FBAFees>FBARemovalFee", "other"),
    ("Shipment", "AmazonFees>FBAPerUnitFulfillmentFee", "fees"),
    (None, "AmazonFees>Commission", "fees"),
    ("ProductAdsPayment", "AdvertisingFee", None),
    ("Transfer", "FundTransfer", None),
)


class GeneratedShop:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.listings = defaultdict(list)
        self.expected = Counter()
        for number in range(250):
            self.id, self.store = f"t{number}", self.random.choice(["DE", "DE", "GB", "SE", None])
            self.at = START + timedelta(seconds=self.random.randrange(4 * 86_400))
            self.random.choice([self.order, self.order, self.charge])()

    def amount(self):
        return Decimal(self.random.randint(1, 9999)) / 100

    def expect(self, sku, column, amount):
        day = self.at.astimezone(ZoneInfo("Europe/Berlin") if self.store == "DE" else UTC).date()
        self.expected[self.store, day, sku, column] += amount

    def post(self, type, items, lines, amount=None):
        """Some are deferred, and their release two days later is tied to them by either link or by the order alone."""
        link = self.random.choice(["at once"] * 3 + ["held", "back", "forward", "order"])
        values = {"items": items, "lines": lines, "amount": amount, "store": self.store, "ORDER_ID": self.id}
        status = {"at once": "RELEASED", "held": "DEFERRED"}.get(link, "DEFERRED_RELEASED")
        forward = {"RELEASE_TRANSACTION_ID": f"{self.id}r"} if link == "forward" else {}
        self.listings[self.at.date()].append(
            transaction(self.id, type, self.at, status=status, **values, **forward)
        )
        if status == "DEFERRED_RELEASED":
            at, back = self.at + timedelta(2), {"DEFERRED_TRANSACTION_ID": self.id} if link == "back" else {}
            self.listings[at.date()].append(transaction(f"{self.id}r", type, at, **values, **back))

    def order(self):
        """Amazon may list fewer items than the transaction's own lines cover, and those lines may be coarse."""
        type, sign = self.random.choice([("Shipment", 1), ("Shipment", 1), ("Refund", -1)])
        depth, items, own = self.random.choice([1, 9]), [], Counter()
        for _ in range(self.random.randint(1, 3)):
            listed = depth == 1 or self.random.random() < 0.8
            sku, quantity = self.random.choice(SKUS) if listed else None, self.random.randint(1, 4)
            paths = {
                self.random.choice(GOODS): ("sales", 1),
                **dict(self.random.sample([*ORDER_LINES.items()], 6)),
            }
            lines = {path: sign * its_sign * self.amount() for path, (_, its_sign) in paths.items()}
            for path, (column, _) in paths.items():
                self.expect(
                    sku, "refunds" if sign < 0 and column in ("sales", "promotions") else column, lines[path]
                )
                top = ("Refunded " if sign < 0 else "") + ("Expenses" if "Fees" in path else "Sales")
                own[">".join([top, *path.split(">")[:depth]])] += lines[path]
            if listed:
                items.append((sku, quantity, lines))
                self.expect(sku, "units" if sign > 0 else "units_refunded", quantity)
        unexplained = self.amount() if self.random.random() < 0.1 else 0
        self.expect(None, "other", unexplained)
        self.post(type, items, own, sum(own.values()) + unexplained)

    def charge(self):
        type, path, column = self.random.choice(CHARGES)
        sku, amount = self.random.choice([None, *SKUS]), self.random.choice([1, -1]) * self.amount()
        self.post(type, [(sku, 2, {path: amount})] if sku else [], {f"Expenses>{path}": amount})
        if column:
            self.expect(sku, column, amount)


def columns(shop):
    return {
        (row.marketplace, row.date, row.sku, name): getattr(row, name)
        for row in shop.query("SELECT * FROM analytics.profit_by_sku_daily")
        for name in (*AMAZON, "units", "units_refunded")
        if getattr(row, name)
    }


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
async def test_every_column_and_both_identities_hold_to_the_cent(open_shop, seed):
    shop, generated = open_shop({"eu": ["DE", "GB", "SE"]}, apis=["sp_api"]), GeneratedShop(seed)
    serve(shop, generated.listings)
    assert not failures(await shop.night())
    add_profile(shop.database)
    for product in ("SP", "SB", "SD"):
        ads = [(sku, sku, generated.amount()) for sku in SKUS[:2]]
        add_spend(shop.database, "2026-10-27", product, generated.amount(), ads)

    assert columns(shop) == {key: value for key, value in generated.expected.items() if value}
    assert_identities(shop.database)

    before = columns(shop)
    profit = {"vat_rates": {"DE": 0.19, "SE": 0.25}, "reclaims_fee_vat": True, "resellable_share": 0.3}
    shop.configure(accounts={"eu": {"profit": profit}})
    async with shop.runtime() as runtime:
        await store_profit_settings(runtime)
    assert columns(shop) != before
    assert_identities(shop.database)


async def test_a_transaction_that_lacks_parts_is_still_counted_once(open_shop):
    shop, at = open_shop(apis=["sp_api"]), START + timedelta(hours=12)
    own = {"Sales>ProductCharges": 30, "Sales>Tax": 6, "Expenses>AmazonFees": -5}
    half = {"ProductCharges": 10, "AmazonFees>New": -2}
    cases = {
        "bare": transaction("bare", "Shipment", at, amount=7),
        "no amount": transaction("no amount", "Shipment", at, lines=own) | {"totalAmount": None},
        "no type": transaction("no type", None, at, [("A", 2, {"ProductCharges": 9})]),
        "one plain item": transaction("one", "Shipment", at, [("A", 2, {"": 31})], own),
        "two plain items": transaction("two", "Shipment", at, [("A", 2, {"": 20}), ("B", 1, {"": 11})], own),
        "half listed": transaction("half", "Shipment", at, [("A", 1, half)], own),
        "delivery back": transaction("back", "Refund", at, [("A", 1, {"Shipping>ShippingPrincipal": -3})]),
    }  # fmt: skip
    for name in ("one plain item", "two plain items"):
        for item in cases[name]["items"]:
            del item["breakdowns"]
    days = {name: START.date() + timedelta(number) for number, name in enumerate(cases)}
    serve(shop, {day: [cases[name] | {"postedDate": f"{day}T12:00:00Z"}] for name, day in days.items()})
    assert not failures(await shop.night())

    stored = columns(shop)
    found = {name: {key[2:]: stored[key] for key in stored if key[1] == day} for name, day in days.items()}
    unsplit = {(None, "sales"): 30, (None, "tax"): 6, (None, "fees"): -5, (None, "other"): -31}
    assert found == {
        "bare": {(None, "other"): 7},
        "no amount": unsplit,
        "no type": {("A", "units"): 2, ("A", "sales"): 9},
        "one plain item": {("A", "units"): 2, ("A", "sales"): 30, ("A", "tax"): 6, ("A", "fees"): -5},
        "two plain items": {("A", "units"): 2, ("A", "other"): 20, ("B", "units"): 1, ("B", "other"): 11}
        | unsplit,
        "half listed": {("A", "units"): 1, ("A", "sales"): 10, ("A", "other"): -2}
        | {(None, "sales"): 20, (None, "tax"): 6, (None, "fees"): -3},
        "delivery back": {("A", "refunds"): -3},
    }
    assert_identities(shop.database)

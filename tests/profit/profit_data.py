"""Transactions as Amazon sends them, rows put straight into the tables, and the two identities of profit."""

from collections import defaultdict
from decimal import Decimal

from sellerflow.core.marketplaces import MARKETPLACES
from tests.support.services import query

AMAZON = ("sales", "promotions", "refunds", "fees", "storage", "reimbursements", "other", "tax")


def _money(amount, currency):
    return {"currencyCode": currency, "currencyAmount": Decimal(amount)}


def _tree(lines, currency):
    """`lines` gives the amount of each path, such as `AmazonFees>Commission`."""
    children = defaultdict(dict)
    for path, amount in lines.items():
        name, _, below = path.partition(">")
        children[name][below] = Decimal(amount)
    return [
        {
            "breakdownType": name,
            "breakdownAmount": _money(sum(below.values()), currency),
            "breakdowns": _tree({path: amount for path, amount in below.items() if path}, currency),
        }
        for name, below in children.items()
    ]


def transaction(id, type, at, items=(), lines=None, amount=None, store="DE", status="RELEASED", **related):
    """An item is its SKU, quantity and lines. The amount is that of `lines` if there are any, or else of the items."""
    currency = MARKETPLACES[store].currency if store else "EUR"
    totals = [sum(map(Decimal, its.values())) for _, _, its in items]
    if amount is None:
        amount = sum(map(Decimal, lines.values())) if lines else sum(totals)
    return {
        "transactionId": id,
        "transactionType": type,
        "transactionStatus": status,
        "postedDate": at,
        "totalAmount": _money(amount, currency),
        "marketplaceDetails": {"marketplaceId": store and MARKETPLACES[store].id},
        "relatedIdentifiers": [
            {"relatedIdentifierName": name, "relatedIdentifierValue": value}
            for name, value in related.items()
        ],
        "breakdowns": _tree(lines or {}, currency),
        "items": [
            {
                "totalAmount": _money(total, currency),
                "breakdowns": _tree(its, currency),
                "contexts": [{"contextType": "ProductContext", "sku": sku, "quantityShipped": quantity}],
            }
            for (sku, quantity, its), total in zip(items, totals, strict=True)
        ],
    }


def sale_sql(id, at="2026-10-20 12:00Z", price=10, status="RELEASED"):
    """The statements that store a sale of one MUG in DE."""
    return f"""
        INSERT INTO raw.settlement_events (account, transaction_id, day, posted_at, transaction_type, status,
            marketplace, currency, amount, is_payout, first_seen_at, changed_at, fingerprint)
        VALUES ('eu', '{id}', '{at[:10]}', '{at}', 'Shipment', '{status}',
            'DE', 'EUR', {price}, false, now(), now(), '');
        INSERT INTO raw.settlement_items (account, transaction_id, item_number, sku, quantity, currency, amount)
        VALUES ('eu', '{id}', 1, 'MUG', 1, 'EUR', {price});
        INSERT INTO raw.settlement_item_breakdowns (account, transaction_id, item_number, line_number, path, amount)
        VALUES ('eu', '{id}', 1, 1, '{{ProductCharges}}', {price});
    """


def add_profile(database, id="1", zone="Europe/Berlin", type="seller"):
    columns = "profile_id, account, marketplace, currency, timezone, advertiser_type"
    statement = f"INSERT INTO sellerflow.ad_profiles ({columns}) VALUES (%s, 'eu', 'DE', 'EUR', %s, %s)"
    query(database, statement, id, zone, type)


def add_spend(database, day, product, cost, ads=(), profile="1"):
    """One campaign in DE. An ad is its id, SKU and cost."""
    key = "account, profile_id, marketplace, ad_product, date, campaign_id, currency"
    values = f"'eu', '{profile}', 'DE', '{product}', '{day}', 'c', 'EUR'"
    query(database, f"INSERT INTO raw.ad_spend_daily ({key}, cost) VALUES ({values}, {cost})")
    for ad, sku, its_cost in ads:
        query(
            database,
            f"INSERT INTO raw.ad_products_daily ({key}, ad_group_id, ad_id, asin, sku, cost) "
            f"VALUES ({values}, 'g', '{ad}', 'B0{sku}', '{sku}', {its_cost})",
        )


def assert_identities(database):
    """Both hold for each account, marketplace, day and currency, and the columns add up to profit."""

    def sums(amount, rows):
        found = query(
            database,
            f"SELECT account, marketplace, date, currency, sum({amount}) FROM {rows} GROUP BY 1, 2, 3, 4",
        )
        return {row[:4]: row[4] for row in found if row[4]}

    view = "analytics.profit_by_sku_daily"
    sellers = """(
        SELECT profile_id, account AS owner, marketplace AS store, timezone
        FROM sellerflow.ad_profiles WHERE advertiser_type = 'seller'
    ) p"""
    accrued = sums(
        "amount",
        f"""analytics.settlements_accrual LEFT JOIN {sellers} ON (owner, store) = (account, marketplace),
        LATERAL (SELECT (posted_at AT TIME ZONE coalesce(timezone, 'UTC'))::date AS date) local
        WHERE transaction_type IS DISTINCT FROM 'ProductAdsPayment'""",
    )
    assert accrued and sums(" + ".join(AMAZON), view) == accrued
    assert sums("advertising", view) == sums("-cost", f"raw.ad_spend_daily JOIN {sellers} USING (profile_id)")
    parts = " + ".join([*AMAZON[:-1], "advertising", "cost_of_goods"])
    assert not query(database, f"SELECT FROM {view} WHERE profit IS DISTINCT FROM {parts}")

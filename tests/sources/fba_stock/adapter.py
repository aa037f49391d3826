"""How `test_promises.py` steers this source's side of Amazon, and reads what was stored."""

STORED = (
    "SELECT date, pool, sku, fulfillable, inbound, reserved, unfulfillable FROM raw.amazon_fba_stock_daily"
)


def stored(shop):
    return {tuple(row[:3]): tuple(row[3:]) for row in shop.query(STORED)}


def truth(shop, pool, marketplace, account="eu"):
    return {
        (shop.clock.now().date(), pool, each.product.sku): (
            each.fulfillable,
            each.inbound_working + each.inbound_shipped + each.inbound_receiving,
            each.reserved,
            each.unfulfillable,
        )
        for each in shop.amazon.trade.fba_stock(account, marketplace)
    }


class Adapter:
    kind = "snapshot"
    apis = ("sp_api",)
    table = "raw.amazon_fba_stock_daily"
    data_path = "/summaries"
    role = "Amazon Fulfillment"

    def __init__(self, shop, cleanup):
        self.shop, self.inventory = shop, shop.amazon.sp_api.fba_inventory
        shop.configure(accounts={"eu": {"pull": ["fba_stock"], "settlements": False, "feed_mode": "off"}})
        self.inventory.page_size = 25

    def stored(self):
        return stored(self.shop)

    def truth(self):
        return truth(self.shop, "EU", "DE")

    def answer_empty(self, empty):
        self.inventory.edit = (lambda *_: []) if empty else None

    def remove_role(self):
        self.shop.amazon.sp_api.roles["eu"] -= {self.role, "Product Listing"}

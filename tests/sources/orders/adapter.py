"""How `test_promises.py` steers this source's side of Amazon, and reads what was stored."""

from collections import defaultdict
from datetime import timedelta

from sellerflow.sandbox.sp_api.reports import BY_LAST_UPDATE
from sellerflow.sandbox.world import MARKETPLACES


class Adapter:
    apis = ("sp_api",)
    table = "raw.amazon_order_lines"
    data_path = "/s3/"
    role = "Inventory and Order Tracking"

    def __init__(self, shop, cleanup):
        self.shop, self.reports = shop, shop.amazon.sp_api.reports
        shop.configure(
            accounts={name: {"pull": ["orders"], "settlements": False} for name in shop.values["accounts"]},
            orders={"history_days": 7, "poll_interval": "5m"},
        )
        # The reports finish at different times, so that a kill can fall between them.
        self.reports.queue_time = lambda report: timedelta(minutes=4 if report.type == BY_LAST_UPDATE else 9)
        # Orders stand still from midnight on, so that they do not change while a test waits for a report.
        self.reports.as_of = lambda now: now.replace(hour=0, minute=0, second=0, microsecond=0)
        self.first_day = shop.clock.now().date() - timedelta(days=7)

    def stored(self, start=None):
        """Updates also bring orders from before the history, which are left out here."""
        orders = defaultdict(list)
        for order_id, *line in self.shop.query(
            "SELECT order_id, order_item_id, marketplace, status, sku, quantity, item_price"
            " FROM raw.amazon_order_lines WHERE (purchased_at AT TIME ZONE 'UTC')::date >= %s",
            start or self.first_day,
        ):
            orders[order_id].append(tuple(line))
        return {order_id: tuple(sorted(lines)) for order_id, lines in orders.items()}

    def truth(self, days, account="eu"):
        at = self.reports.as_of(self.shop.clock.now())

        def figures(order, line):
            if line.cancelled_at and line.cancelled_at <= at:
                return 0, None
            return line.quantity, MARKETPLACES[order.marketplace].money(line.goods.price)

        return {
            order.id: tuple(
                sorted(
                    (line.id, order.marketplace, order.status(at), line.product.sku, *figures(order, line))
                    for line in order.lines
                )
            )
            for order in self.shop.amazon.trade.orders(account, days.start, days.end, at)
        }

    def answer_empty(self, empty):
        self.reports.edit_rows = lambda _, rows: [] if empty else rows

    def remove_role(self):
        self.shop.amazon.sp_api.roles["eu"] -= {self.role, "Pricing", "Amazon Fulfillment"}

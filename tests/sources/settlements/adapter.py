"""How `test_promises.py` steers this source's side of Amazon, and reads what was stored."""

from datetime import timedelta

from tests.support.settlements import TABLES, stored


class Adapter:
    apis = ("sp_api",)
    table = "raw.settlement_events"
    data_path = "/transactions"
    role = "Finance and Accounting"

    def __init__(self, shop, cleanup):
        self.shop, self.finances = shop, shop.amazon.sp_api.finances
        # With little lag, today's part has rows. A day takes several pages, so that a kill can fall inside one.
        self.finances.lag, self.finances.orders_per_day, self.finances.page_size = timedelta(hours=1), 6, 5

    def stored(self):
        return {(view, *key): amount for view in TABLES for key, amount in stored(self.shop, view).items()}

    def truth(self, days):
        today = self.shop.clock.now().date()
        return {
            (view, *key): amount
            for view in TABLES
            for key, amount in self.finances.totals(days.start, today, view, transfers=view == "all").items()
        }

    def answer_empty(self, empty):
        self.finances.edit_page = (lambda *_: {"transactions": []}) if empty else None

    def remove_role(self):
        self.shop.amazon.sp_api.roles["eu"].remove(self.role)

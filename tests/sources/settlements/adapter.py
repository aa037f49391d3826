"""How `test_promises.py` steers this source's side of Amazon, and reads what was stored."""

from datetime import timedelta

from tests.support.settlements import stored


class Adapter:
    apis = ("sp_api",)
    table = "raw.settlement_events"
    data_path = "/transactions"
    role = "Finance and Accounting"

    def __init__(self, shop, cleanup):
        self.shop, self.finances = shop, shop.amazon.sp_api.finances
        # Today's part has rows, and a day takes several pages, so that a kill can fall inside one.
        self.finances.lag, self.finances.orders_per_day, self.finances.page_size = timedelta(), 8, 5

    def stored(self):
        return stored(self.shop)

    def truth(self, days):
        return self.finances.totals(days.start, self.shop.clock.now().date())

    def answer_empty(self, empty):
        self.finances.edit_page = (lambda *_: {"transactions": []}) if empty else None

    def remove_role(self):
        self.shop.amazon.sp_api.roles["eu"].remove(self.role)

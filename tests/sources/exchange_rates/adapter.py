"""How `test_promises.py` steers the sandbox's ECB, and reads what was stored."""

from sellerflow.core.days import DAY


class Adapter:
    kind = "snapshot"
    has_account = False
    apis = ()
    table = "raw.ecb_exchange_rates"
    data_path = "/eurofxref"
    role = None
    empty_fix = "exchange_rates.endpoint"

    def __init__(self, shop, cleanup):
        self.shop, self.ecb = shop, shop.amazon.ecb
        shop.configure(reporting_currency="USD")
        self.ecb.first_day = shop.clock.now().date() - DAY * 7

    def stored(self):
        own = f"SELECT date, per_euro FROM {self.table} WHERE currency = 'USD' AND rate_date = date"
        return dict(self.shop.query(own))

    def truth(self):
        return {day: rates["USD"] for day, rates in self.ecb.published().items()}

    def answer_empty(self, empty):
        self.ecb.edit_csv = (lambda text: text.partition("\n")[0]) if empty else str

    def outage(self, down):
        self.shop.amazon.faults.clear()
        if down:
            self.shop.amazon.faults.add("ecb_history", "error", status=503)

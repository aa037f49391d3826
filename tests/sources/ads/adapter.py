"""How `test_promises.py` steers this source's side of Amazon, and reads what was stored."""

from datetime import timedelta


class Adapter:
    apis = ("ads",)
    table = "raw.ad_spend_daily"
    data_path = "/s3/"
    role = "a user who sees these ads"

    def __init__(self, shop, cleanup):
        self.shop, self.ads = shop, shop.amazon.ads
        shop.configure(accounts={"eu": {"ads": {"skip": ["SD"]}}})
        # The reports finish at different times, so that a kill can fall between them.
        self.ads.queue_time = lambda report: timedelta(minutes=4 if report.product == "SP" else 9)

    def stored(self):
        return self.shop.stored()

    def truth(self, days):
        return self.shop.truth(days.start, days.end)

    def answer_empty(self, empty):
        self.ads.edit_rows = (lambda *_: []) if empty else None

    def remove_role(self):
        self.ads.profiles.clear()

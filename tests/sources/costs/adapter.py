"""How `test_promises.py` steers the seller's costs file, and reads what was stored."""

from pathlib import Path
from tempfile import TemporaryDirectory

_HEADER = "sku,unit_cost,currency\n"


class Adapter:
    kind = "snapshot"
    apis = ()
    table = "raw.seller_sku_costs"
    data_path = role = None
    outage_cause = "cannot be read"

    def __init__(self, shop, cleanup):
        self.shop, self.file = shop, Path(cleanup.enter_context(TemporaryDirectory())) / "costs.csv"
        shop.configure(accounts={"eu": {"sources": {"costs": {"file": str(self.file)}}}})
        self.answer_empty(False)

    def stored(self):
        return dict(self.shop.query(f"SELECT sku, unit_cost FROM {self.table}"))

    def truth(self):
        return {"A": 5, "B": 6}

    def answer_empty(self, empty):
        self.file.write_text(_HEADER if empty else _HEADER + "A,5,EUR\nB,6,EUR\n")

    def outage(self, down):
        self.file.unlink() if down else self.answer_empty(False)

"""How `test_promises.py` steers this source's side of Amazon, and reads what was stored."""

from datetime import UTC

from sellerflow.core.days import DAY, start_of


def stored_payouts(shop):
    rows = shop.query(
        "SELECT account, group_id, currency, opening_balance, amount, ended_at FROM raw.amazon_payouts"
    )
    return {tuple(row[:2]): tuple(row[2:]) for row in rows}


def true_payouts(shop, since, at=None):
    """Those that opened on the day `since` or later."""
    return {
        (account, each.id): (each.currency, each.opening_balance, each.total, each.closed_at)
        for account in shop.settings.accounts
        for each in shop.amazon.trade.payouts(account, at, start_of(since, UTC))
    }


class Adapter:
    kind = "snapshot"
    apis = ("sp_api",)
    table = "raw.amazon_payouts"
    data_path = "/financialEventGroups"
    role = "Finance and Accounting"

    def __init__(self, shop, cleanup):
        self.shop, self.since = shop, shop.clock.now().date() - DAY * 20
        shop.configure(
            accounts={"eu": {"settlements": False, "pull": ["payouts"]}}, payouts={"history_days": 20}
        )

    def stored(self):
        return stored_payouts(self.shop)

    def truth(self):
        return true_payouts(self.shop, self.since)

    def answer_empty(self, empty):
        self.shop.amazon.sp_api.payouts.edit_group = lambda group: None if empty else group

    def remove_role(self):
        self.shop.amazon.sp_api.roles["eu"].remove(self.role)

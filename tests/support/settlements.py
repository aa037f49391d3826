"""A shop's settlements, as stored and as the sandbox knows them to be."""

from datetime import date, timedelta

TABLES = {
    "all": "raw.settlement_events",
    "cash": "analytics.settlements_cash",
    "accrual": "analytics.settlements_accrual",
}


def stored(shop, view="all"):
    rows = shop.query(
        f"SELECT account, marketplace, currency, day, sum(amount) FROM {TABLES[view]} GROUP BY 1, 2, 3, 4"
    )
    return {tuple(row[:4]): row[4] for row in rows}


def assert_settlements_match_sandbox(shop, since):
    """Every day from `since` equals the sandbox's totals. The clock must not be far past the last pull."""
    for view in TABLES:
        true = shop.amazon.sp_api.finances.totals(
            since, shop.clock.now().date(), view, transfers=view == "all"
        )
        assert true
        assert stored(shop, view) == true, view


def days_ago(shop, count):
    return shop.clock.now().date() - timedelta(count)


def covered(shop):
    rows = shop.query(
        "SELECT day FROM sellerflow.coverage JOIN sellerflow.sources s ON s.id = source_id WHERE kind = 'settlements'"
    )
    return {row.day for row in rows}


def days_asked(shop):
    """The day of each call since this was last called."""
    queries = shop.amazon.sp_api.finances.queries
    days = [date.fromisoformat(query["postedAfter"][:10]) for _, query in queries]
    queries.clear()
    return days


def serve(shop, by_day):
    """Answer with these transactions for each day, and with none for any other."""
    finances = shop.amazon.sp_api.finances
    finances.edit_page = lambda *_: {"transactions": by_day.get(day_being_asked(shop), [])}


def day_being_asked(shop):
    return date.fromisoformat(shop.amazon.sp_api.finances.queries[-1][1]["postedAfter"][:10])


def money(amount, currency="EUR"):
    return {"currencyCode": currency, "currencyAmount": amount}

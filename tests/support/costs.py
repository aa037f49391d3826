"""Sales with known fees, for the tests of costs and of the price floor."""

from datetime import timedelta
from decimal import Decimal
from itertools import count

import psycopg

_ids = count()


def post(seller, sku, lines, marketplace="DE", currency="EUR", days_ago=3, kind="Shipment", account="eu"):
    """Store a transaction of two units, as a pull of settlements does."""
    key, at = (account, str(next(_ids))), seller.clock.now() - timedelta(days_ago)
    total = sum(map(Decimal, lines.values()))
    with psycopg.connect(seller.values["database_url"]) as db:
        db.execute(
            "INSERT INTO raw.settlement_events (account, transaction_id, transaction_type, marketplace, currency, "
            "amount, posted_at, day, first_seen_at, changed_at, is_payout, fingerprint) "
            "VALUES (%s, %s, %s, %s, %s, %s, %s, %s, now(), now(), false, '')",
            (*key, kind, marketplace, currency, total, at, at.date()),
        )
        db.execute(
            "INSERT INTO raw.settlement_items (account, transaction_id, item_number, sku, quantity, amount) "
            "VALUES (%s, %s, 1, %s, 2, %s)",
            (*key, sku, total),
        )
        db.cursor().executemany(
            "INSERT INTO raw.settlement_item_breakdowns (account, transaction_id, item_number, line_number, path, "
            "amount) VALUES (%s, %s, 1, %s, %s, %s)",
            [(*key, n, path.split(">"), Decimal(amount)) for n, (path, amount) in enumerate(lines.items())],
        )

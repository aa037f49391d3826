"""Record 900,000 prices without costs and with them: as new prices, and then as the daily resend with 1% changed."""

import argparse

from benchmarks.rig import Rig, ask, open_rig

EUROPE = ["GB", "DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE"]
LOGIN = {"client_id": "id", "client_secret": "secret", "refresh_token": "Atzr|token"}
RATES = """
INSERT INTO raw.ecb_exchange_rates
SELECT currency, current_date, 1, current_date FROM unnest('{EUR,GBP,PLN,SEK}'::text[]) AS currency
"""
# Every tenth SKU sold on ten days in one marketplace.
SALES = """
INSERT INTO sellerflow.posted_sums
SELECT 'eu', day, 'DE', day, 'EUR', 'SKU-' || n, 'sale', true, 'UTC',
    1, 20, 0, 4, 0, -3.6, 0, -3, 0, 0, 0, 0, 0, 0, 0, 0
FROM generate_series(0, %s, 10) AS n, generate_series(1, 10) AS age, LATERAL (SELECT current_date - age AS day) d
"""
ACCEPTED_YESTERDAY = """
UPDATE sellerflow.feed_items
SET known = wanted, baseline = (wanted ->> 'price')::numeric, sent_at = now() - interval '1 day'
"""


def record(rig: Rig, skus: int, rise: int) -> str:
    rows = (f"SKU-{n},{code},{30 + (0 if n % 100 else rise)}\n" for n in range(skus) for code in EUROPE)
    (rig.folder / "prices.csv").write_text("sku,marketplace,price\n" + "".join(rows))
    return str(rig.sellerflow("feeds", "enqueue", "price", "prices.csv", "--account", "eu"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skus", type=int, default=100_000)
    skus = parser.parse_args().skus
    account = {"region": "eu", "seller_id": "A1", "marketplaces": EUROPE, "sp_api": LOGIN}
    with open_rig() as rig:
        for name in ("no costs", "costs"):
            database = rig.database("floor")
            rig.configure(
                {"database_url": database, "feeds": {"read_first": False}, "accounts": {"eu": account}}
            )
            rig.sellerflow("feeds", "status")
            if name == "costs":
                rows = "".join(f"SKU-{n},7.25,EUR\n" for n in range(skus))
                (rig.folder / "costs.csv").write_text("sku,unit_cost,currency\n" + rows)
                for when in ("first", "again"):
                    print(f"costs import, {when:11} {rig.sellerflow('costs', 'import', 'costs.csv')}")
                ask(database, RATES)
                ask(database, SALES, skus)
            print(f"{name + ', all new':25} {record(rig, skus, 0)}")
            for statement in (ACCEPTED_YESTERDAY, "VACUUM ANALYZE", "CHECKPOINT"):
                ask(database, statement)
            print(f"{name + ', daily resend':25} {record(rig, skus, 1)}")


main()

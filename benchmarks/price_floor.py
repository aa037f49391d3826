"""Record 900,000 accepted prices without costs and with them: as the daily resend, and then all changed."""

import argparse

from benchmarks.enqueue import ACCEPT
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
HELD = "SELECT count(*) FROM sellerflow.feed_items WHERE held IS NOT NULL"


def record(rig: Rig, skus: int, usual: int, hundredth: int) -> str:
    rows = (f"SKU-{n},{code},{usual if n % 100 else hundredth}\n" for n in range(skus) for code in EUROPE)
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
            rig.configure({"database_url": database, "accounts": {"eu": account}})
            rig.sellerflow("feeds", "status")
            if name == "costs":
                # One SKU costs more than its price.
                rows = "".join(f"SKU-{n},{7.25 if n else 50},EUR\n" for n in range(skus))
                (rig.folder / "costs.csv").write_text("sku,unit_cost,currency\n" + rows)
                for when in ("first", "again"):
                    print(f"costs import, {when:11} {rig.sellerflow('costs', 'import', 'costs.csv')}")
                ask(database, RATES)
                ask(database, SALES, skus)
            record(rig, skus, 30, 30)
            ask(database, ACCEPT, 1)
            ask(database, "VACUUM ANALYZE")
            for work, price in (("daily resend", 30), ("all changed", 29)):
                ask(database, "CHECKPOINT")
                print(f"{name + ', ' + work:25} {record(rig, skus, price, price - 1)}")
                if (held := ask(database, HELD)) != (len(EUROPE) if name == "costs" else 0):
                    raise SystemExit(f"{held} prices are held")


main()

"""Settings in which every kind of form input has a value other than its default."""

CREDENTIALS = {"client_id": "id", "client_secret": "secret", "refresh_token": "Atzr|token"}
FILE = {
    "database_url": "postgresql://me:pw@127.0.0.1:1/shop?sslmode=disable&application_name=shop",
    "redis_url": "redis://:pw@127.0.0.1:1",
    "timezone": "Europe/Berlin",
    "ads": {"retries": 0, "reports": ["campaigns", "products"]},
    "feeds": {"daily_resend": False},
    "freshness": {"ads": {"reports": {"campaigns": "30h"}}},
    "alerts": {"urls": ["json://127.0.0.1:1/hook"]},
    "accounts": {
        "eu": {
            "region": "eu",
            "seller_id": "A1",
            "marketplaces": ["DE", "FR"],
            "pilot_skus": ["A", "B"],
            "settlements": False,
            "without": ["sources.listing"],
            "ads": CREDENTIALS | {"skip": ["SB"], "consent_date": "2026-10-01"},
            "sp_api": CREDENTIALS,
            "sources": {
                "inventory": {"file": "stock.csv", "zero_missing": True},
                "price": {"query": "SELECT *\nFROM prices", "block": "erp"},
            },
        }
    },
}
NA = {"region": "na", "seller_id": "A2", "marketplaces": ["US"], "ads": CREDENTIALS}
TWO = FILE | {"accounts": FILE["accounts"] | {"na_1": NA}}

"""The usual script: read the whole file, and upsert its rows."""

import gzip
import json
import sys

import psycopg

UPSERT = """
INSERT INTO raw.ad_spend_daily VALUES ('eu', '1', 'DE', 'SP', %s, %s, %s, %s, %s, %s, %s, %s, %s, %s)
ON CONFLICT (profile_id, ad_product, date, campaign_id) DO UPDATE
SET (campaign_name, impressions, clicks, cost, purchases, sales, units) = (excluded.campaign_name,
    excluded.impressions, excluded.clicks, excluded.cost, excluded.purchases, excluded.sales, excluded.units)
"""

with gzip.open(sys.argv[2]) as file, psycopg.connect(sys.argv[1]) as connection:
    connection.cursor().executemany(UPSERT, (tuple(row.values()) for row in json.load(file)))

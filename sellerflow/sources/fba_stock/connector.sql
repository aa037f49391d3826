-- name: compare
-- A marketplace may list another's SKU with no stock, and sales move a figure a little between two calls.
-- A sample is enough, and keeps `status` quick.
SELECT count(*) AS listed, count(*) FILTER (WHERE places > 1) AS compared,
       count(*) FILTER (WHERE most > fewest * 1.1 + 2) AS differing
FROM (
    SELECT fulfillable_by_marketplace FROM raw.amazon_fba_stock_daily
    WHERE account = %(account)s AND date = %(day)s AND pool = %(pool)s
    ORDER BY sku
    LIMIT 500
) sample,
LATERAL (
    SELECT count(*) AS places, min(value::bigint) AS fewest, max(value::bigint) AS most
    FROM jsonb_each_text(fulfillable_by_marketplace)
    WHERE value::bigint > 0
) figures

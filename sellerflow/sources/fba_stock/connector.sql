-- name: listed
SELECT FROM raw.amazon_fba_stock_daily
WHERE account = %(account)s AND date = %(day)s AND fulfillable_by_marketplace ?| %(codes)s::text[]
LIMIT 1

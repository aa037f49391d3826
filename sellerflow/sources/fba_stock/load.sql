-- name: last_reading
-- It goes by marketplace, so that it finds the reading after a change of fba_pools too.
SELECT s.pool, s.sku, s.fulfillable_by_marketplace AS marketplaces
FROM raw.amazon_fba_stock_daily s
WHERE s.account = %(account)s AND s.fulfillable_by_marketplace ?| %(codes)s::text[] AND (s.pool, s.date) IN (
    SELECT pool, (read_at AT TIME ZONE 'UTC')::date FROM sellerflow.fba_pools
    WHERE account = %(account)s AND marketplace = ANY (%(codes)s)
)

-- name: record_pools
WITH removed AS (
    -- Otherwise analytics.stock_cover would show the last reading of a pool that has left the settings for ever.
    DELETE FROM sellerflow.fba_pools WHERE account = %(account)s AND marketplace <> ALL (%(in_use)s::text[])
)
INSERT INTO sellerflow.fba_pools (account, marketplace, pool, read_at)
SELECT %(account)s, *, %(read_at)s FROM unnest(%(codes)s::text[], %(pools)s::text[])
ON CONFLICT (account, marketplace) DO UPDATE SET pool = excluded.pool, read_at = excluded.read_at

-- name: replace
WITH new AS (
    SELECT * FROM jsonb_populate_recordset(NULL::raw.amazon_fba_stock_daily, %(rows)s::jsonb)
), removed AS (
    -- If the pools changed today, the day's rows under an earlier name would count these marketplaces twice.
    DELETE FROM raw.amazon_fba_stock_daily
    WHERE account = %(account)s AND date = %(day)s AND (pool, sku) NOT IN (SELECT pool, sku FROM new)
        AND (pool = ANY (%(pools)s::text[]) OR fulfillable_by_marketplace ?| %(codes)s::text[])
    RETURNING 1
), written AS (
    INSERT INTO raw.amazon_fba_stock_daily AS s (
        account, pool, date, sku, asin, fnsku, fulfillable, inbound, reserved, unfulfillable, total,
        fulfillable_by_marketplace
    )
    SELECT %(account)s, pool, %(day)s, sku, asin, fnsku, fulfillable, inbound, reserved, unfulfillable, total,
           fulfillable_by_marketplace
    FROM new
    ON CONFLICT (account, date, pool, sku) DO UPDATE
    SET asin = excluded.asin, fnsku = excluded.fnsku, fulfillable = excluded.fulfillable, inbound = excluded.inbound,
        reserved = excluded.reserved, unfulfillable = excluded.unfulfillable, total = excluded.total,
        fulfillable_by_marketplace = excluded.fulfillable_by_marketplace
    WHERE (s.asin, s.fnsku, s.fulfillable, s.inbound, s.reserved, s.unfulfillable, s.total, s.fulfillable_by_marketplace)
        IS DISTINCT FROM (
            excluded.asin, excluded.fnsku, excluded.fulfillable, excluded.inbound, excluded.reserved,
            excluded.unfulfillable, excluded.total, excluded.fulfillable_by_marketplace
        )
    RETURNING 1
)
SELECT (SELECT count(*) FROM removed) + (SELECT count(*) FROM written) AS changed

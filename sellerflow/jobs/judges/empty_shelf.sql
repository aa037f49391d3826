-- name: has_stock
SELECT FROM sellerflow.fba_pools WHERE account = %(account)s
UNION ALL
SELECT FROM sellerflow.feed_loads WHERE account = %(account)s AND kind = 'inventory'
LIMIT 1

-- name: advertised
SELECT array_agg(DISTINCT a.sku) AS skus
FROM sellerflow.ad_profiles p
JOIN raw.ad_products_daily a USING (profile_id)
WHERE p.account = %(account)s AND a.ad_product IN ('SP', 'SB', 'SD') AND a.date >= %(spent_since)s AND a.cost > 0

-- name: short
-- Naming the SKUs keeps the view from working out the whole catalogue.
SELECT *
FROM analytics.stock_cover c
WHERE c.account = %(account)s AND c.sku = ANY (%(skus)s::text[]) AND last_ad_date >= %(spent_since)s
    AND days_of_cover <= %(days)s AND (c.stock <= 0 OR %(days)s > 0)
    -- A stock feed may hold only changes, so a quantity stays current for as long as the feed goes on.
    AND (merchant_stock IS NULL OR merchant_stock_at >= %(read_since)s OR EXISTS (
        SELECT FROM sellerflow.feed_loads
        WHERE account = %(account)s AND kind = 'inventory' AND loaded_at >= %(read_since)s
            AND newest_as_of >= %(read_since)s
    ))
    AND (fba_stock_at >= %(read_since)s OR (fba_stock IS NULL AND NOT %(pulls_fba)s))
ORDER BY sku, pool

-- name: newest
SELECT pool, sku, began_at FROM sellerflow.empty_shelves WHERE account = %(account)s
ORDER BY began_at DESC FETCH FIRST ROW WITH TIES

-- name: record_short
INSERT INTO sellerflow.empty_shelves AS e (account, pool, sku, stock, began_at, seen_at)
SELECT %(account)s, *, %(now)s, %(now)s FROM unnest(%(pools)s::text[], %(skus)s::text[], %(stocks)s::bigint[])
ON CONFLICT (account, pool, sku) DO UPDATE
SET stock = excluded.stock, seen_at = excluded.seen_at, began_at = CASE
    WHEN e.stock IS NULL OR e.seen_at < %(forget_before)s OR (e.stock > 0 AND excluded.stock <= 0) THEN excluded.began_at
    ELSE e.began_at
END

-- name: no_longer_short
SELECT array_agg(sku) AS skus FROM sellerflow.empty_shelves
WHERE account = %(account)s AND stock IS NOT NULL AND seen_at >= %(forget_before)s AND seen_at < %(now)s

-- name: record_restocked
-- Only more stock ends a shortage. Otherwise slower sales, or a day without ads or a reading, would repeat its warning.
UPDATE sellerflow.empty_shelves e SET stock = NULL
FROM analytics.stock_cover c
WHERE c.account = %(account)s AND c.sku = ANY (%(skus)s::text[])
    AND (e.account, e.pool, e.sku) = (c.account, c.pool, c.sku) AND e.seen_at < %(now)s AND c.stock > e.stock

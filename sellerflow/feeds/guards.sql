-- name: price
WITH judged AS MATERIALIZED (
    SELECT
        marketplace, sku, held AS was,
        CASE
            WHEN released THEN NULL
            WHEN low > high THEN format('its minimum %%s is above its maximum %%s', low, high)
            WHEN price < low THEN format('price %%s is below its minimum %%s', price, low)
            WHEN price > high THEN format('price %%s is above its maximum %%s', price, high)
            WHEN sale < low THEN format('sale price %%s is below its minimum %%s', sale, low)
            WHEN sale > high THEN format('sale price %%s is above its maximum %%s', sale, high)
            -- A price is sane if it is near either the accepted one or the one still on its way.
            WHEN (price >= usual * %(factor)s OR price * %(factor)s <= usual)
                AND (price < in_flight * %(factor)s AND price * %(factor)s > in_flight) IS NOT TRUE
                THEN format('price would go from %%s to %%s', usual, price)
            WHEN (sale >= usual * %(factor)s OR sale * %(factor)s <= usual)
                AND (sale < last_sale * %(factor)s AND sale * %(factor)s > last_sale) IS NOT TRUE
                THEN format('sale price %%s is far from the price of %%s', sale, usual)
        END AS held
    FROM sellerflow.feed_items,
        LATERAL (SELECT nullif(coalesce(sending, known) -> 'sale_price', 'false') AS submitted_sale) s,
        LATERAL (
            SELECT
                (wanted ->> 'price')::numeric AS price,
                (wanted ->> 'min_price')::numeric AS low,
                (wanted ->> 'max_price')::numeric AS high,
                (nullif(wanted -> 'sale_price', submitted_sale) #>> '{}')::numeric AS sale,
                (submitted_sale #>> '{}')::numeric AS last_sale,
                (sending ->> 'price')::numeric AS in_flight,
                coalesce(baseline, (sending ->> 'price')::numeric) AS usual
        ) p
    WHERE account = %(account)s AND kind = 'price' AND pending
        AND (baseline IS NOT NULL OR sending IS NOT NULL OR wanted ?| '{min_price,max_price}')
)
UPDATE sellerflow.feed_items i
SET held = j.held, held_at = CASE WHEN j.held IS NOT NULL THEN coalesce(i.held_at, %(now)s) END
FROM judged j
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'price', j.marketplace, j.sku)
    AND j.held IS DISTINCT FROM j.was

-- name: inventory
WITH in_stock AS (
    SELECT sku, load_id, pending AND NOT released AND wanted -> 'quantity' = '0' AS zeroed,
        CASE WHEN held_at IS NOT NULL THEN held_among END AS held_among
    FROM sellerflow.feed_items
    WHERE account = %(account)s AND kind = 'inventory' AND NOT fba
        AND coalesce(wanted ->> 'fulfillment_channel', 'DEFAULT') = 'DEFAULT'
        AND coalesce((sending -> 'quantity')::numeric, baseline) > 0
), offending AS (
    -- SKUs that came into stock during a hold do not count, or an export that respells every SKU would lift its own.
    SELECT load_id, count(*) AS zeroed,
        least((SELECT count(*) FROM in_stock), greatest(count(*), coalesce(min(held_among), 2147483647))) AS stocked
    FROM in_stock
    WHERE zeroed
    GROUP BY load_id
)
UPDATE sellerflow.feed_items i
SET held = format('one snapshot zeroes %%s of the %%s SKUs in stock', o.zeroed, o.stocked),
    held_at = coalesce(i.held_at, %(now)s), held_among = o.stocked
FROM offending o JOIN in_stock s ON s.load_id = o.load_id AND s.zeroed
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'inventory', '', s.sku) AND i.held IS NULL
    AND o.zeroed >= %(zeroed_skus)s AND o.zeroed > o.stocked * %(zeroed_share)s

-- name: listing
WITH deletes AS (
    SELECT load_id, count(DISTINCT sku) AS skus
    FROM sellerflow.feed_items
    WHERE account = %(account)s AND kind = 'listing' AND pending AND NOT released AND wanted ->> '$base' = 'DELETE'
    GROUP BY load_id
)
UPDATE sellerflow.feed_items i
SET held = format('one snapshot deletes %%s SKUs', d.skus), held_at = coalesce(i.held_at, %(now)s)
FROM deletes d
WHERE i.account = %(account)s AND i.kind = 'listing' AND i.pending AND NOT i.released AND i.held IS NULL
    AND i.wanted ->> '$base' = 'DELETE' AND i.load_id = d.load_id AND d.skus >= %(deleted_skus)s

-- name: cancel_deleted_prices
DELETE FROM sellerflow.feed_items p
USING sellerflow.feed_items l
WHERE l.account = %(account)s AND l.kind = 'listing' AND l.pending AND l.held IS NULL AND l.wanted ->> '$base' = 'DELETE'
    AND (p.account, p.kind, p.marketplace, p.sku) = (l.account, 'price', l.marketplace, l.sku) AND p.as_of <= l.as_of

-- name: release
WITH released AS (
    UPDATE sellerflow.feed_items
    SET released = released OR held IS NOT NULL, held = NULL, held_at = NULL, stopped = NULL, failures = 0,
        since = CASE WHEN pending THEN since ELSE %(now)s END
    WHERE account = %(account)s
        AND ((pending AND held IS NOT NULL) OR stopped = 'failed' OR (stopped = 'rejected' AND %(rejected)s))
        AND (%(kind)s::text IS NULL OR kind = %(kind)s)
        AND (%(marketplace)s::text IS NULL OR marketplace = %(marketplace)s)
        AND (%(skus)s::text[] IS NULL OR sku = ANY (%(skus)s::text[]))
    RETURNING 1
)
SELECT count(*) AS changes FROM released

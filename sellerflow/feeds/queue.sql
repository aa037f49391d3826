-- name: queue
-- Every pending row of an account, and what keeps it back. The statements below are appended to this one.
WITH queue AS NOT MATERIALIZED (
    SELECT
        i.*,
        CASE
            WHEN i.kind <> 'inventory' THEN i.marketplace
            WHEN i.store = ANY (%(marketplaces)s::text[]) THEN i.store
            ELSE (%(marketplaces)s::text[])[1]
        END AS route,
        i.kind = 'inventory' AND i.wanted -> 'quantity' = '0'
            AND coalesce(i.sending, i.known) -> 'quantity' IS DISTINCT FROM '0' AS sellout,
        i.kind <> 'listing' AND NOT i.looked_up AND i.sent_at IS NULL AND i.sending IS NULL AS unread,
        CASE
            WHEN i.held IS NOT NULL THEN 'held'
            WHEN i.stopped = 'failed' THEN 'failed'
            WHEN %(pilot)s::text[] IS NOT NULL AND i.sku <> ALL (%(pilot)s::text[]) THEN 'pilot'
            WHEN i.kind <> 'inventory' THEN NULL
            WHEN NOT i.wanted ? 'quantity' THEN 'snapshot'
            -- Orders may have lowered a quantity since it was accepted, so the same one again would restore them.
            WHEN i.wanted -> 'quantity' = coalesce(i.sending, i.known) -> 'quantity'
                AND stock.as_of <= coalesce(i.sending_as_of, i.known_as_of) THEN 'snapshot'
            WHEN i.wanted -> 'quantity' = '0' THEN NULL
            -- For the same reason, only a reading taken just now can show that old stock is no raise.
            WHEN stock.as_of < %(fresh_since)s AND NOT coalesce(
                (i.wanted -> 'quantity')::numeric <= ALL (ARRAY[i.live, coalesce((i.sending -> 'quantity')::numeric, i.baseline)])
                    AND i.live_at >= %(read_since)s,
                false
            ) THEN 'old'
            WHEN (i.wanted -> 'quantity')::numeric > i.live AND stock.as_of <= i.live_at THEN 'snapshot'
            WHEN coalesce((i.sending -> 'quantity')::numeric, i.baseline) = 0 AND EXISTS (
                SELECT FROM sellerflow.feed_items p
                WHERE p.account = i.account AND p.kind = 'price' AND p.sku = i.sku
                    AND p.marketplace = ANY (%(marketplaces)s::text[])
                    AND (p.pending OR p.sending IS NOT NULL)
                    -- Prices that never stop changing must not keep a restock back for ever.
                    AND (p.held IS NULL AND i.since < %(overdue)s AND p.answered_at >= i.since) IS NOT TRUE
            ) THEN 'price'
        END AS kept_by
    FROM sellerflow.feed_items i,
        LATERAL (SELECT coalesce((i.stamps ->> 'quantity')::timestamptz, i.as_of) AS as_of) stock
    WHERE i.account = %(account)s AND i.pending AND i.marketplace = ANY (%(marketplaces)s::text[] || ''::text)
)

-- name: lanes
SELECT kind, route, sellout AND %(sellouts_apart)s AS sellouts, count(*) AS changes, min(since) AS since,
    count(*) FILTER (WHERE unread) AS unread
FROM queue
WHERE kept_by IS NULL
GROUP BY 1, 2, 3

-- name: items
SELECT
    sku, revision, since, wanted::text,
    CASE
        WHEN resend AND sending IS NULL THEN '{}'
        WHEN sending IS NULL THEN known
        ELSE sellerflow.feed_agreed(known, sending)
    END::text AS known
FROM queue
WHERE kind = %(kind)s AND marketplace = %(marketplace)s AND route = %(route)s AND kept_by IS NULL
    AND (sellout AND %(sellouts_apart)s) = %(sellouts)s
ORDER BY %(sellouts)s AND baseline IS NULL, since, sku
LIMIT %(most)s

-- name: still_current
SELECT sku, revision
FROM queue
WHERE kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[]) AND kept_by IS NULL

-- name: unread
-- Zeros come last, because the guard weighs them against all the other stock.
SELECT route, sku
FROM queue
WHERE kind = %(kind)s AND marketplace = %(marketplace)s AND unread AND kept_by IS NULL
ORDER BY sellout, route, sku
LIMIT %(most)s

-- name: worth_reading
SELECT route, sku
FROM queue
WHERE kind = 'inventory' AND kept_by = 'old'
    AND (live_at IS NULL OR (live_at < %(read_since)s AND (live_at < sent_at OR (wanted -> 'quantity')::numeric <= live)))
ORDER BY route, sku
LIMIT %(most)s

-- name: waiting
SELECT kind, marketplace, kept_by, count(*) AS changes, min(since) AS since, min(held_at) AS held_at,
    min(sku || ': ' || held) AS example
FROM queue
GROUP BY 1, 2, 3

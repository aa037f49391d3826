-- name: queue
-- The prefix of every statement on the queue. `items` is each row of the account with what blocks it, and `queue` the
-- pending ones. `via` is the marketplace that a row is sent through, which for stock is one that lists the SKU.
WITH account AS MATERIALIZED (
    SELECT
        coalesce((SELECT intact FROM sellerflow.feed_marks WHERE account = %(account)s), false) AS intact,
        coalesce((SELECT 'paused' FROM sellerflow.feed_pauses WHERE account = %(account)s), %(mode)s) AS mode
), items AS NOT MATERIALIZED (
    SELECT
        i.*, r.reason AS blocked_by, r.sendable,
        CASE
            WHEN i.kind <> 'inventory' THEN i.marketplace
            WHEN i.store = ANY (%(marketplaces)s::text[]) THEN i.store
            ELSE (%(marketplaces)s::text[])[1]
        END AS via,
        i.kind = 'inventory' AND i.wanted -> 'quantity' = '0'
            AND coalesce(i.sending, i.known) -> 'quantity' IS DISTINCT FROM '0' AS sellout
    FROM sellerflow.feed_items i, account a, sellerflow.feed_reason(
        i, %(marketplaces)s::text[], a.mode, %(pilot)s::text[], %(read_first)s, %(max_stock_age)s, a.intact,
        %(send_unread_zeros)s, %(now)s
    ) r
    WHERE i.account = %(account)s AND i.marketplace = ANY (%(marketplaces)s::text[] || ''::text)
), queue AS NOT MATERIALIZED (
    SELECT * FROM items WHERE pending
)

-- name: pending_work
-- Unread stock forms one group, whichever marketplace each SKU will be sent through.
SELECT
    kind, CASE WHEN blocked_by IS NULL THEN via ELSE marketplace END AS via, blocked_by IS NOT NULL AS unread,
    blocked_by IS NULL AND sellout AND %(separate_sellouts)s AS sellouts, count(*) AS changes, min(since) AS since,
    count(*) FILTER (WHERE read_at IS NULL) AS to_read, count(*) FILTER (WHERE read_at IS NULL AND sellout) AS sellouts_to_read
FROM (SELECT kind, marketplace, via, blocked_by, sellout, since, read_at FROM queue OFFSET 0) pending_rows
WHERE blocked_by IS NULL OR blocked_by = 'unread'
GROUP BY 1, 2, 3, 4
ORDER BY since, kind, via

-- name: last_events
SELECT max(id) AS load_id, (SELECT requeued FROM sellerflow.feed_senders WHERE account = %(account)s), (
    SELECT max(finished_at) FROM sellerflow.feed_submissions
    WHERE account = %(account)s AND submitted_at > %(now)s - interval '1 day' AND kind = 'inventory' AND accepted < messages
) AS stock_returned_at
FROM sellerflow.feed_loads
WHERE account = %(account)s

-- name: unread
SELECT via, sku
FROM queue
WHERE kind = %(kind)s AND marketplace = %(marketplace)s AND blocked_by = 'unread' AND read_at IS NULL
    AND sku <> ALL (%(skipped)s::text[])
ORDER BY NOT sellout, unlisted, via, sku
LIMIT %(limit)s

-- name: order
SELECT sku, since

-- name: items
SELECT
    sku, revision, since, sendable::text AS wanted, CASE WHEN kind = 'inventory' THEN shown END AS shown,
    CASE
        WHEN sending IS NOT NULL THEN sellerflow.feed_agreed(known, sending)
        WHEN NOT resend THEN known
        -- A resend of stock omits fields that are already cleared, because clearing one rewrites the others.
        WHEN kind = 'inventory' THEN known - ARRAY(SELECT jsonb_object_keys(jsonb_strip_nulls(known)))
        ELSE '{}'
    END::text AS known

-- name: of_batch
-- This and the next two are the rest of `order` and `items`.
FROM queue
WHERE kind = %(kind)s AND marketplace = %(marketplace)s AND via = %(via)s AND blocked_by IS NULL
    AND (sellout AND %(separate_sellouts)s) = %(sellouts)s

-- name: among
AND sku = ANY (%(skus)s::text[])

-- name: in_order
ORDER BY %(sellouts)s AND baseline IS NULL, since, sku
LIMIT %(limit)s

-- name: still_current
SELECT sku, revision
FROM queue
WHERE kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[]) AND blocked_by IS NULL

-- name: pending_counts
SELECT kind, marketplace, blocked_by, count(*) AS changes, count(*) FILTER (WHERE sellout) AS sellouts, min(since) AS since,
    min(held_at) AS held_at, min(concat_ws(': ', sku, held)) AS example
FROM queue
GROUP BY 1, 2, 3

-- name: holds
SELECT kind, marketplace, sku, held AS reason, held_at AS since
FROM queue
WHERE blocked_by = 'held'
ORDER BY held_at, sku, marketplace
LIMIT %(limit)s

-- name: candidates
-- The first prices that a report may stand in for. It shows no sale or bounds, which the guards and an undo need if
-- we send any, and it may be older than a change that we made to the listing.
, candidates AS (
    SELECT sku, revision, (wanted ->> 'price')::numeric AS price, below_floor
    FROM queue q
    WHERE kind = 'price' AND marketplace = %(marketplace)s AND blocked_by = 'unread' AND wanted - 'price' = '{}'
        AND num_nonnulls(read_at, live_at, shown, baseline, sent_at, sending) = 0 AND NOT unlisted
        AND NOT EXISTS (
            SELECT FROM sellerflow.feed_items l
            WHERE (l.account, l.kind, l.marketplace, l.sku) = (q.account, 'listing', q.marketplace, q.sku)
            -- Look each SKU up, whatever the statistics say of how few listings there are.
            OFFSET 0
        )
)

-- name: count
SELECT count(*) AS prices FROM candidates

-- name: above_floor
SELECT sku, revision, price FROM candidates WHERE below_floor IS NULL ORDER BY sku

-- name: recent
SELECT report_id, requested_at, ended
FROM sellerflow.feed_listing_reports
WHERE account = %(account)s AND marketplace = %(marketplace)s AND requested_at > %(since)s

-- name: store_request
INSERT INTO sellerflow.feed_listing_reports (account, marketplace, report_id, requested_at)
VALUES (%(account)s, %(marketplace)s, %(report_id)s, %(now)s)
ON CONFLICT (account, marketplace) DO UPDATE SET report_id = excluded.report_id, requested_at = excluded.requested_at, ended = false
RETURNING report_id, requested_at, ended

-- name: end
UPDATE sellerflow.feed_listing_reports SET ended = true
WHERE account = %(account)s AND marketplace = %(marketplace)s AND report_id = %(report_id)s

-- name: store_prices
-- A row that has been changed or read meanwhile is left alone.
UPDATE sellerflow.feed_items i
SET read_at = %(read_at)s, shown = jsonb_build_object('price', r.price), baseline = r.price::numeric, reported_revision = r.revision
FROM jsonb_to_recordset(%(prices)s::jsonb) AS r (sku text, revision integer, price text), LATERAL (
    SELECT ctid AS row_id FROM sellerflow.feed_items
    WHERE (account, kind, marketplace, sku) = (%(account)s, 'price', %(marketplace)s, r.sku COLLATE "C")
        AND revision = r.revision AND read_at IS NULL AND live_at IS NULL
    LIMIT 1
) found
WHERE i.ctid = found.row_id

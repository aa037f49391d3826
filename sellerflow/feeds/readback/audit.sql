-- name: skus
-- The SKUs read longest ago come first, so that the next audit finishes one that was cut short.
SELECT sku
FROM sellerflow.feed_items
WHERE account = %(account)s AND (
    (kind <> 'inventory' AND marketplace = %(marketplace)s AND wanted ->> '$base' IS DISTINCT FROM 'DELETE')
    OR (kind = 'inventory' AND %(marketplace)s = CASE
        WHEN store = ANY (%(marketplaces)s::text[]) THEN store ELSE (%(marketplaces)s::text[])[1]
    END)
)
GROUP BY sku
ORDER BY min(coalesce(live_at, '-infinity')), sku

-- name: stock_not_found
SELECT sku FROM sellerflow.feed_items WHERE account = %(account)s AND kind = 'inventory' AND finding = 'unknown'

-- name: store_offers
UPDATE sellerflow.feed_items i
SET (live, live_at, finding, resend, since, baseline) = (
    SELECT
        CASE WHEN i.kind = 'price' THEN r.price END, %(read_at)s,
        CASE WHEN NOT r.listed THEN 'unknown' WHEN drift THEN 'drift' END,
        i.resend OR (drift AND NOT i.pending AND i.sending IS NULL AND i.stopped IS NULL),
        CASE WHEN i.pending THEN i.since ELSE %(now)s END,
        CASE WHEN i.kind = 'price' AND i.known_as_of IS NULL THEN coalesce(nullif(r.price, 0), i.baseline) ELSE i.baseline END
    FROM (
        SELECT r.listed AND i.wanted ? 'price' AND r.price IS DISTINCT FROM (i.wanted ->> 'price')::numeric
            AND i.sending IS NULL AND (i.sent_at > %(read_at)s) IS NOT TRUE AS drift
    ) d
)
FROM jsonb_to_recordset(%(readings)s::jsonb) AS r (sku text, listed boolean, price numeric)
WHERE i.account = %(account)s AND i.kind IN ('price', 'listing') AND i.marketplace = %(marketplace)s
    AND i.sku = r.sku COLLATE "C" AND i.sku = ANY (%(skus)s::text[]) AND i.wanted ->> '$base' IS DISTINCT FROM 'DELETE'

-- name: store_stock
UPDATE sellerflow.feed_items i
SET (live, live_at, fba, store, finding, resend, resend_after, since, baseline) = (
    SELECT
        r.quantity, %(read_at)s, coalesce(r.fba, i.fba), CASE WHEN r.listed THEN %(marketplace)s ELSE i.store END,
        CASE WHEN NOT r.listed THEN 'unknown' WHEN r.fba THEN 'fba' WHEN drift THEN 'drift' END,
        -- If Amazon shows too much, resend at once, given a snapshot newer than the accepted one. If it shows too
        -- little, units may have sold, so wait for a snapshot newer than this reading.
        i.resend OR coalesce(drift AND r.quantity > wanted_quantity AND i.as_of > i.known_as_of, false),
        CASE WHEN drift THEN %(read_at)s ELSE i.resend_after END,
        CASE WHEN i.pending THEN i.since ELSE %(now)s END,
        CASE WHEN comparable THEN coalesce(r.quantity, i.baseline) ELSE i.baseline END
    FROM (
        SELECT (i.wanted -> 'quantity')::numeric AS wanted_quantity,
            i.sending IS NULL AND (i.sent_at > %(read_at)s) IS NOT TRUE AS comparable
    ) w,
    LATERAL (SELECT comparable AND r.listed AND NOT r.fba AND r.quantity IS DISTINCT FROM wanted_quantity AS drift) d
)
FROM jsonb_to_recordset(%(readings)s::jsonb) AS r (sku text, listed boolean, quantity numeric, fba boolean)
WHERE i.account = %(account)s AND i.kind = 'inventory' AND i.marketplace = ''
    AND i.sku = r.sku COLLATE "C" AND i.sku = ANY (%(skus)s::text[])
    AND (r.listed AND i.finding = 'unknown' OR %(marketplace)s = CASE
        WHEN i.store = ANY (%(marketplaces)s::text[]) THEN i.store ELSE (%(marketplaces)s::text[])[1]
    END)

-- name: store_listed
-- A SKU that is newly listed is checked by the guards again. One that is newly missing is read again by a sender.
UPDATE sellerflow.feed_items i
SET shown = CASE WHEN i.kind = 'price' THEN r.offer ELSE r.stock END, reported_revision = NULL,
    read_at = CASE WHEN r.listed OR i.unlisted THEN %(read_at)s END,
    looked_up = i.looked_up AND r.listed <> i.unlisted,
    unlisted = NOT r.listed,
    since = CASE WHEN i.unlisted THEN %(now)s ELSE i.since END
FROM jsonb_to_recordset(%(readings)s::jsonb) AS r (sku text, listed boolean, offer jsonb, stock jsonb)
WHERE i.account = %(account)s AND i.kind <> 'listing' AND i.marketplace IN (%(marketplace)s, '')
    AND i.sku = r.sku COLLATE "C" AND i.sku = ANY (%(skus)s::text[])
    AND i.live_at = %(read_at)s AND r.listed = (i.finding IS DISTINCT FROM 'unknown')
    AND (i.kind = 'price' OR NOT r.listed OR i.store = %(marketplace)s)

-- name: tell_sender
-- Stock that is too high on Amazon must not wait for the end of a running sender's scan.
UPDATE sellerflow.feed_senders SET requeued = requeued + 1
WHERE account = %(account)s AND EXISTS (
    SELECT FROM sellerflow.feed_items
    WHERE account = %(account)s AND kind = 'inventory' AND marketplace = '' AND sku = ANY (%(skus)s::text[])
        AND pending AND resend AND finding = 'drift'
)

-- name: old_stock
-- Old stock that has no reading from the last ten minutes, and that may not be higher than Amazon's.
SELECT via, sku
FROM queue
WHERE kind = 'inventory' AND marketplace = '' AND blocked_by = 'old' AND (live_at IS NULL OR (
    live_at < %(now)s - interval '10 minutes' AND (live_at < sent_at OR (wanted -> 'quantity')::numeric <= live)
))
ORDER BY via, sku
LIMIT %(limit)s

-- name: findings
SELECT total, finding, kind, marketplace, sku, coalesce(wanted ->> 'price', wanted ->> 'quantity')::numeric AS wanted,
    live, pending
FROM (
    SELECT *, row_number() OVER (PARTITION BY finding ORDER BY sku, kind, marketplace) AS number,
        count(*) OVER (PARTITION BY finding) AS total
    FROM sellerflow.feed_items
    WHERE account = %(account)s AND finding IS NOT NULL AND marketplace = ANY (%(marketplaces)s::text[] || ''::text)
) numbered
WHERE number <= %(limit)s
ORDER BY finding, number

-- name: unlisted
SELECT kind, marketplace, via, sku FROM queue WHERE blocked_by = 'unlisted' ORDER BY read_at, sku LIMIT %(limit)s

-- name: store_readings
UPDATE sellerflow.feed_items i
SET reported_revision = NULL, (read_at, shown, unlisted, looked_up, since, held, finding, baseline, fba, store) = (
    SELECT
        %(now)s, CASE WHEN i.kind = 'price' THEN r.offer ELSE r.stock END, NOT found.listed,
        -- A SKU that has been listed since its last reading is checked like a new one, and its wait starts now.
        NOT found.listed OR (i.looked_up AND NOT i.unlisted),
        CASE WHEN i.unlisted THEN %(now)s ELSE i.since END,
        CASE WHEN found.listed THEN i.held END,
        CASE WHEN found.listed THEN nullif(i.finding, 'unknown') ELSE i.finding END,
        CASE
            WHEN i.sending IS NOT NULL AND i.baseline IS NOT NULL THEN i.baseline
            ELSE coalesce(CASE WHEN i.kind = 'price' THEN nullif(r.price, 0) ELSE r.quantity END, i.baseline)
        END,
        i.kind = 'inventory' AND coalesce(r.fba, i.fba),
        CASE WHEN i.kind = 'inventory' THEN coalesce(r.store, ours.marketplace, i.store) END
    FROM (
        -- Amazon may hide a listing until it has a price and stock. So one that we created this week counts as listed.
        SELECT min(l.marketplace) AS marketplace
        FROM sellerflow.feed_items l
        WHERE NOT r.listed AND (l.account, l.kind, l.sku) = (i.account, 'listing', i.sku)
            AND i.marketplace IN (l.marketplace, '') AND l.known ->> '$base' ^@ 'UPDATE'
            AND l.answered_at > %(now)s - interval '7 days'
    ) ours,
    LATERAL (SELECT r.listed OR ours.marketplace IS NOT NULL AS listed) found
)
FROM jsonb_to_recordset(%(readings)s::jsonb)
    AS r (sku text, listed boolean, store text, price numeric, quantity numeric, fba boolean, offer jsonb, stock jsonb)
WHERE i.account = %(account)s AND i.kind = %(kind)s AND i.marketplace = %(marketplace)s
    AND i.sku = r.sku COLLATE "C" AND i.sku = ANY (%(skus)s::text[])

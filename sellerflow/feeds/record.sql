-- name: fold_stock
INSERT INTO folded (marketplace, sku, as_of, given, store)
SELECT
    '', sku, max(as_of),
    jsonb_object_agg(key, CASE
        WHEN key = 'quantity' THEN to_jsonb(greatest(value::bigint - %(buffer)s, 0)) ELSE value
    END ORDER BY position),
    (%(marketplaces)s::text[])[min(array_position(%(marketplaces)s::text[], marketplace))]
FROM staged, jsonb_each(given)
GROUP BY sku

-- name: zero_missing
INSERT INTO folded (marketplace, sku, as_of, given)
SELECT '', i.sku, newest.as_of, '{"quantity": 0}'
FROM sellerflow.feed_items i, (SELECT max(as_of) AS as_of FROM staged) newest
WHERE i.account = %(account)s AND i.kind = 'inventory' AND i.as_of <= newest.as_of
    AND NOT EXISTS (SELECT FROM staged s WHERE s.sku = i.sku)

-- name: listing_changes
SELECT s.marketplace, s.sku, sellerflow.feed_unblamed(i)::text AS wanted, i.stamps, s.as_ofs, s.changes
FROM (
    SELECT marketplace, sku, array_agg(as_of ORDER BY position) AS as_ofs,
        array_agg(given::text ORDER BY position) AS changes
    FROM staged
    GROUP BY 1, 2
) s
LEFT JOIN sellerflow.feed_items i
    ON (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'listing', s.marketplace, s.sku)

-- name: put_listings
INSERT INTO folded (marketplace, sku, as_of, given, stamps)
SELECT * FROM jsonb_to_recordset(%(rows)s::jsonb)
    AS listing (marketplace text, sku text, as_of timestamptz, given jsonb, stamps jsonb)

-- name: open_load
INSERT INTO sellerflow.feed_loads (account, kind, from_source, loaded_at)
VALUES (%(account)s, %(kind)s, %(from_source)s, %(now)s)
RETURNING id, EXISTS (SELECT FROM sellerflow.feed_items WHERE account = %(account)s AND kind = %(kind)s) AS any_stored

-- name: merge
WITH matched AS MATERIALIZED (
    -- Most rows of most snapshots only confirm what is stored, and at most need their as_of moved.
    SELECT f.*, i.place, f.as_of > i.as_of AS newer,
        i.kind <> 'listing' AND f.given = i.wanted AND f.as_of >= i.as_of AND i.stamps IS NULL AND i.held IS NULL
            AND i.resend_after IS NULL AND (f.store IS NULL OR f.store IS NOT DISTINCT FROM i.store)
            AND NOT %(full_resend)s AND (i.sent_at < %(day_start)s) IS NOT TRUE AS confirms
    FROM folded f
    -- Row by row, because any other join would read the whole table again for each part of a snapshot.
    LEFT JOIN LATERAL (
        SELECT ctid AS place, * FROM sellerflow.feed_items
        WHERE %(any_stored)s AND (account, kind, marketplace, sku) = (%(account)s, %(kind)s, f.marketplace, f.sku)
        LIMIT 1
    ) i ON true
), confirmed AS (
    UPDATE sellerflow.feed_items i SET as_of = f.as_of FROM matched f WHERE i.ctid = f.place AND f.confirms AND f.newer
), updated AS (
    UPDATE sellerflow.feed_items i
    SET (wanted, stamps, as_of, store, load_id, outcome, revision, since, resend, resend_after, baseline,
         held, held_at, released, failures, stopped) = (
        SELECT
            merged.wanted, merged.stamps, greatest(i.as_of, f.as_of), coalesce(f.store, i.store), %(load_id)s,
            CASE
                WHEN changed AND i.pending THEN 'superseded'
                WHEN changed THEN 'changed'
                WHEN resent AND NOT i.pending THEN 'resent'
                WHEN f.as_of < i.as_of THEN 'outdated'
                ELSE 'unchanged'
            END,
            i.revision + changed::integer,
            CASE WHEN i.pending THEN i.since ELSE %(now)s END,
            i.resend OR resent,
            CASE WHEN NOT resent THEN i.resend_after END,
            CASE
                WHEN i.baseline IS NULL AND i.kind = 'inventory' THEN nullif((i.wanted -> 'quantity')::numeric, 0)
                ELSE i.baseline
            END,
            -- The guards judge a restated row anew.
            CASE WHEN NOT (changed OR f.as_of > i.as_of) THEN i.held END,
            CASE WHEN i.held IS NOT NULL THEN i.held_at END,
            i.released AND NOT changed,
            CASE WHEN changed OR resent THEN 0 ELSE i.failures END,
            CASE WHEN NOT (changed OR resent) THEN i.stopped END
        FROM (
            -- Listings come merged, and a newer row that names every field needs no merging.
            SELECT f.given AS wanted, f.stamps
            WHERE i.kind = 'listing' OR (f.as_of >= i.as_of AND i.wanted || f.given = f.given)
            UNION ALL
            SELECT
                jsonb_object_agg(key, CASE WHEN taken THEN f.given -> key ELSE value END),
                jsonb_object_agg(key, CASE WHEN taken THEN f.as_of ELSE stamp END)
                    FILTER (WHERE CASE WHEN taken THEN f.as_of ELSE stamp END < greatest(i.as_of, f.as_of))
            FROM jsonb_each(f.given || i.wanted),
                LATERAL (SELECT coalesce((i.stamps ->> key)::timestamptz, i.as_of) AS stamp) s,
                LATERAL (SELECT f.given ? key AND (f.as_of >= stamp OR NOT i.wanted ? key) AS taken) t
            LIMIT 1
        ) merged,
        LATERAL (
            SELECT
                merged.wanted <> i.wanted AS changed,
                coalesce(
                    i.kind <> 'listing' AND i.sending IS NULL AND f.as_of >= i.as_of
                    AND (%(full_resend)s OR i.sent_at < %(day_start)s OR f.as_of > i.resend_after)
                    AND (i.kind = 'price' OR (
                        f.given ? 'quantity' AND f.as_of >= %(fresh_since)s
                        AND f.as_of > coalesce(i.known_as_of, '-infinity')
                        -- An export that has just frozen is still fresh, and would restore the units sold since.
                        AND (%(full_resend)s OR f.as_of > i.as_of)
                    )),
                    false
                ) AS resent
            OFFSET 0
        ) effect
    )
    FROM matched f
    WHERE i.ctid = f.place AND NOT f.confirms
    RETURNING i.marketplace, i.outcome
), inserted AS (
    INSERT INTO sellerflow.feed_items (account, kind, marketplace, sku, wanted, stamps, as_of, store, load_id, since)
    SELECT %(account)s, %(kind)s, marketplace, sku, given, stamps, as_of, store, %(load_id)s, %(now)s
    FROM matched
    WHERE place IS NULL
    RETURNING marketplace
)
SELECT marketplace, outcome, count(*) AS items FROM updated GROUP BY 1, 2
UNION ALL
SELECT marketplace, 'changed', count(*) FROM inserted GROUP BY 1
UNION ALL
SELECT '', 'unchanged', count(*) FROM matched WHERE confirms

-- name: note_as_of
UPDATE sellerflow.feed_loads SET newest_as_of = greatest(newest_as_of, (SELECT max(as_of) FROM folded)) WHERE id = %(load_id)s

-- name: close_load
UPDATE sellerflow.feed_loads
SET items = %(items)s, superseded = %(superseded)s::jsonb
WHERE id = %(load_id)s
RETURNING newest_as_of, (
    SELECT count(*) FROM sellerflow.feed_items i
    WHERE i.account = %(account)s AND i.kind = %(kind)s AND i.pending AND i.held IS NOT NULL AND i.load_id = %(load_id)s
) AS held

-- name: examples
SELECT marketplace, sku, wanted::text, coalesce(sending, known)::text AS submitted, held
FROM sellerflow.feed_items
WHERE account = %(account)s AND kind = %(kind)s AND pending AND load_id = %(load_id)s
    AND outcome IN ('changed', 'superseded', 'resent')
ORDER BY held IS NULL, sku, marketplace
LIMIT %(most)s

-- name: refresh_statistics
ANALYZE (SKIP_LOCKED) sellerflow.feed_items (account, kind, marketplace, sku, pending, submission_id, held, stopped, finding)

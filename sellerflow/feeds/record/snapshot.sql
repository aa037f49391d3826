-- name: every_marketplace
SELECT unnest(every_marketplace) AS code FROM sellerflow.feed_accounts WHERE account = %(account)s

-- name: future_times
SELECT future_time, min(loaded_at) AS first_seen_at
FROM sellerflow.feed_loads
WHERE account = %(account)s AND kind = %(kind)s AND future_time IS NOT NULL
GROUP BY 1

-- name: combine_stock
INSERT INTO incoming (marketplace, sku, as_of, earliest, given, store)
SELECT
    '', sku, max(as_of), nullif(max(earliest), max(as_of)),
    jsonb_object_agg(key, CASE
        WHEN key = 'quantity' THEN to_jsonb(greatest(value::bigint - %(buffer)s, 0)) ELSE value
    END ORDER BY position),
    (%(stores)s::text[])[min(array_position(%(stores)s::text[], marketplace))]
FROM staged, jsonb_each(given)
GROUP BY sku

-- name: zero_missing
INSERT INTO incoming (marketplace, sku, as_of, given)
SELECT '', i.sku, newest.as_of, '{"quantity": 0}'
FROM sellerflow.feed_items i, (SELECT max(as_of) AS as_of FROM staged) newest
WHERE i.account = %(account)s AND i.kind = 'inventory' AND i.as_of <= newest.as_of
    AND NOT EXISTS (SELECT FROM staged s WHERE s.sku = i.sku)

-- name: listing_changes
SELECT s.marketplace, s.sku, sellerflow.feed_unblamed(i)::text AS wanted, i.stamps, i.as_of, s.as_ofs, s.changes
FROM (
    SELECT marketplace, sku, array_agg(as_of ORDER BY position) AS as_ofs,
        array_agg(given::text ORDER BY position) AS changes
    FROM staged
    GROUP BY 1, 2
) s
LEFT JOIN sellerflow.feed_items i
    ON (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'listing', s.marketplace, s.sku)

-- name: put_listings
INSERT INTO incoming (marketplace, sku, as_of, given, stamps)
SELECT * FROM jsonb_to_recordset(%(rows)s::jsonb)
    AS listing (marketplace text, sku text, as_of timestamptz, given jsonb, stamps jsonb)

-- name: open_load
INSERT INTO sellerflow.feed_loads (account, kind, from_source, origin, loaded_at)
VALUES (%(account)s, %(kind)s, %(from_source)s, %(origin)s, %(now)s)
RETURNING id, EXISTS (SELECT FROM sellerflow.feed_items WHERE account = %(account)s AND kind = %(kind)s) AS any_stored,
    EXISTS (SELECT FROM sellerflow.feed_items WHERE account = %(account)s AND (restored OR refused IS NOT NULL)) AS any_restored_or_refused,
    (SELECT confirms_after FROM sellerflow.feed_accounts WHERE account = %(account)s) AS confirms_after,
    (SELECT prices_as_of FROM sellerflow.feed_accounts WHERE account = %(account)s) AS prices_as_of

-- name: reset_restored
-- Amazon may have received anything since the backup. So a newer snapshot resets a restored row to that of a new SKU.
UPDATE sellerflow.feed_items i
SET restored = false, wanted = '{}', known = '{}', stamps = NULL, earliest = NULL, known_as_of = NULL, resend = false,
    sending = NULL, sending_as_of = NULL, sending_since = NULL, submission_id = NULL,
    held = NULL, stopped = NULL, refused = NULL, refusal = NULL, refused_at = NULL, displaced = NULL,
    looked_up = false, read_at = NULL, baseline = CASE WHEN NOT %(read_first)s THEN baseline END
FROM (
    SELECT marketplace, sku, coalesce(earliest, as_of) AS as_of FROM incoming
    UNION ALL
    SELECT marketplace, sku, as_of FROM staged WHERE %(kind)s = 'listing'
) f
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, %(kind)s, f.marketplace, f.sku)
    AND i.restored AND f.as_of > greatest(i.as_of, %(confirms_after)s)

-- name: skip_refused
-- Drop the fields that Amazon refused for as long as a snapshot repeats their values. A new value is tried again. A
-- price's fields are also retried weekly, in case they were not the cause, but never together with a new price.
WITH refused AS (
    SELECT f.ctid AS row_id, i.marketplace, i.sku, i.refused, f.as_of < i.as_of OR (
        i.refused || f.given = f.given || i.refused
        AND (f.given -> 'price' = i.wanted -> 'price' AND i.refused_at < %(now)s - interval '7 days') IS NOT TRUE
    ) AS same
    FROM incoming f
    JOIN sellerflow.feed_items i ON (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, %(kind)s, f.marketplace, f.sku)
    WHERE i.refused IS NOT NULL
), skipped AS (
    UPDATE incoming f SET given = f.given - ARRAY(SELECT jsonb_object_keys(r.refused)) FROM refused r WHERE f.ctid = r.row_id AND r.same
)
UPDATE sellerflow.feed_items i
SET refused = NULL, refusal = NULL, refused_at = NULL
FROM refused r
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, %(kind)s, r.marketplace, r.sku) AND NOT r.same

-- name: recheck_fba
-- A SKU that we took for FBA may be merchant-fulfilled by now. Read it again, and send no quantity until then.
UPDATE sellerflow.feed_items i
SET wanted = i.wanted - 'fulfillment_channel', fba = false, shown = '{"fulfillment_channel": "FBA"}',
    looked_up = false, read_at = NULL, since = %(now)s
FROM incoming f, LATERAL (SELECT f.given ->> 'fulfillment_channel' AS channel) given
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'inventory', '', f.sku)
    AND f.given ? 'quantity' AND f.as_of >= i.as_of AND coalesce(channel, 'DEFAULT') = 'DEFAULT'
    AND (i.wanted ->> 'fulfillment_channel' <> 'DEFAULT' OR i.fba AND (
        (f.given -> 'quantity' = '0' AND i.wanted -> 'quantity' IS DISTINCT FROM '0')
        OR (channel = 'DEFAULT' AND NOT i.wanted ? 'fulfillment_channel')
    ))

-- name: order_uncertain_stock
-- If we cannot know which of two quantities is newer, set the incoming one's as_of so that the lower wins.
UPDATE incoming f
SET as_of = CASE
    WHEN f.given -> 'quantity' < i.wanted -> 'quantity' THEN greatest(f.as_of, q.as_of) ELSE q.as_of - interval '1 microsecond'
END
FROM sellerflow.feed_items i, LATERAL (SELECT coalesce((i.stamps ->> 'quantity')::timestamptz, i.as_of) AS as_of) q
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'inventory', '', f.sku)
    AND (f.earliest IS NOT NULL OR i.earliest IS NOT NULL) AND f.given ? 'quantity' AND i.wanted ? 'quantity'
    AND coalesce(f.earliest, f.as_of) <= q.as_of AND f.as_of >= coalesce(i.earliest, q.as_of)

-- name: merge
WITH matched AS MATERIALIZED (
    -- Most rows only repeat what is stored. They need at most a new as_of, and skip the full update.
    SELECT f.*, i.row_id, f.as_of > i.as_of AS newer,
        i.kind <> 'listing' AND f.given = i.wanted AND f.as_of >= i.as_of AND i.stamps IS NULL AND i.held IS NULL
            AND i.earliest IS NULL AND f.earliest IS NULL
            AND i.resend_after IS NULL AND (f.store IS NULL OR f.store IS NOT DISTINCT FROM i.store OR i.shown IS NOT NULL)
            AND NOT %(full_resend)s AND (i.sent_at < %(day_start)s) IS NOT TRUE AS repeats_stored
    FROM incoming f
    -- An index lookup for each row, because any other join could read the whole table for a few rows.
    LEFT JOIN LATERAL (
        SELECT ctid AS row_id, * FROM sellerflow.feed_items
        WHERE %(any_stored)s AND (account, kind, marketplace, sku) = (%(account)s, %(kind)s, f.marketplace, f.sku)
        LIMIT 1
    ) i ON true
), repeated AS (
    UPDATE sellerflow.feed_items i SET as_of = f.as_of FROM matched f WHERE i.ctid = f.row_id AND f.repeats_stored AND f.newer
), updated AS (
    UPDATE sellerflow.feed_items i
    SET (wanted, stamps, as_of, store, load_id, outcome, revision, since, resend, resend_after, baseline,
         held, held_at, released, failures, stopped, changed_in, earliest, looked_up, read_at, restored, held_among) = (
        SELECT
            merged.wanted, merged.stamps, greatest(i.as_of, f.as_of),
            -- A marketplace that a reading showed to list the SKU wins over the one that the input names.
            CASE WHEN i.shown IS NULL THEN coalesce(f.store, i.store) ELSE coalesce(i.store, f.store) END,
            -- A change that passed the guards keeps its load, so it does not count in a later snapshot that repeats it.
            CASE WHEN i.pending AND i.held IS NULL AND NOT changed THEN i.load_id ELSE %(load_id)s END,
            CASE
                WHEN changed AND i.pending THEN 'superseded'
                WHEN changed THEN 'changed'
                WHEN resent AND NOT i.pending THEN 'resent'
                WHEN f.as_of < i.as_of THEN 'outdated'
                ELSE 'unchanged'
            END,
            i.revision + changed::integer,
            CASE WHEN i.pending AND NOT (changed AND i.unlisted) THEN i.since ELSE %(now)s END,
            i.resend OR resent,
            CASE WHEN NOT resent THEN i.resend_after END,
            CASE
                WHEN i.baseline IS NULL AND i.kind = 'inventory' THEN nullif((i.wanted -> 'quantity')::numeric, 0)
                ELSE i.baseline
            END,
            -- Clear the hold of a changed or newer row. The guards check it again after this statement.
            CASE WHEN NOT (changed OR f.as_of > i.as_of) THEN i.held END,
            CASE WHEN i.held IS NOT NULL THEN i.held_at END,
            i.released AND NOT changed,
            CASE WHEN changed OR resent THEN 0 ELSE i.failures END,
            CASE WHEN NOT (changed OR resent) THEN i.stopped END,
            CASE WHEN changed THEN %(load_id)s ELSE i.changed_in END,
            CASE
                WHEN f.given ? 'quantity' AND f.as_of >= coalesce((i.stamps ->> 'quantity')::timestamptz, i.as_of) THEN f.earliest
                ELSE i.earliest
            END,
            i.looked_up AND NOT read_again,
            CASE WHEN NOT read_again THEN i.read_at END,
            i.restored OR coalesce(changed AND f.as_of <= %(confirms_after)s, false),
            -- A price stays part of a held mass move, unless the new one differs from it by hold_moved_by or more.
            CASE WHEN i.held IS NULL OR (abs(
                coalesce(merged.wanted ->> 'sale_price', merged.wanted ->> 'price')::numeric
                    / coalesce(i.wanted ->> 'sale_price', i.wanted ->> 'price')::numeric - 1
            ) >= %(moved_by)s) IS NOT TRUE THEN i.held_among END
        FROM (
            -- Listings are already merged, and a newer row that names every field replaces them all. Otherwise, take
            -- the newer value of each field.
            SELECT f.given AS wanted, f.stamps
            WHERE i.kind = 'listing' OR (f.as_of >= i.as_of AND i.wanted || f.given = f.given)
            UNION ALL
            SELECT
                coalesce(jsonb_object_agg(key, CASE WHEN taken THEN f.given -> key ELSE value END), '{}'),
                jsonb_object_agg(key, CASE WHEN taken THEN f.as_of ELSE stamp END)
                    FILTER (WHERE CASE WHEN taken THEN f.as_of ELSE stamp END < greatest(i.as_of, f.as_of))
            FROM jsonb_each(f.given || i.wanted),
                LATERAL (SELECT coalesce((i.stamps ->> key)::timestamptz, i.as_of) AS stamp) s,
                LATERAL (SELECT f.given ? key AND (f.as_of >= stamp OR (NOT i.wanted ? key AND (f.as_of < i.undone_at) IS NOT TRUE)) AS taken) t
            WHERE taken OR i.wanted ? key
            LIMIT 1
        ) merged,
        LATERAL (
            SELECT
                merged.wanted <> i.wanted AS changed,
                -- Read a changed SKU again if it was unlisted or a stock field is cleared, which resends the others.
                merged.wanted <> i.wanted AND (i.unlisted OR (i.kind = 'inventory' AND EXISTS (
                    SELECT FROM jsonb_each(merged.wanted) WHERE value = 'null' AND i.wanted -> key IS DISTINCT FROM 'null'
                ))) AS read_again,
                coalesce(
                    i.kind <> 'listing' AND i.sending IS NULL AND f.as_of >= i.as_of AND merged.wanted <> '{}'
                    AND (%(full_resend)s OR i.sent_at < %(day_start)s OR f.as_of > i.resend_after)
                    AND (i.kind = 'price' OR (
                        f.given ? 'quantity' AND f.as_of >= %(fresh_since)s
                        AND f.as_of > coalesce(i.known_as_of, '-infinity')
                        -- Resend only from a newer snapshot. An export that stopped updating would restore the units
                        -- sold since.
                        AND (%(full_resend)s OR f.as_of > i.as_of)
                    )),
                    false
                ) AS resent
            OFFSET 0
        ) effect
    )
    FROM matched f
    WHERE i.ctid = f.row_id AND NOT f.repeats_stored
    RETURNING i.marketplace, i.outcome
), inserted AS (
    INSERT INTO sellerflow.feed_items
        (account, kind, marketplace, sku, wanted, stamps, as_of, earliest, store, load_id, changed_in, since, restored)
    SELECT %(account)s, %(kind)s, marketplace, sku, given, stamps, as_of, earliest, store, %(load_id)s, %(load_id)s, %(now)s,
        coalesce(as_of <= %(confirms_after)s, false)
    FROM matched
    WHERE row_id IS NULL
    RETURNING marketplace
)
SELECT marketplace, outcome, count(*) AS items FROM updated GROUP BY 1, 2
UNION ALL
SELECT marketplace, 'changed', count(*) FROM inserted GROUP BY 1
UNION ALL
SELECT '', 'unchanged', count(*) FROM matched WHERE repeats_stored

-- name: store_newest_as_of
UPDATE sellerflow.feed_loads SET newest_as_of = greatest(%(newest_price)s, (SELECT max(as_of) FROM incoming)) WHERE id = %(load_id)s

-- name: close_load
UPDATE sellerflow.feed_loads
SET items = %(items)s, superseded = %(superseded)s::jsonb, future_time = %(future_time)s
WHERE id = %(load_id)s
RETURNING newest_as_of, (
    SELECT count(*) FROM sellerflow.feed_items i
    WHERE i.account = %(account)s AND i.kind = %(kind)s AND i.pending AND i.held IS NOT NULL AND i.load_id = %(load_id)s
) AS held

-- name: examples
SELECT marketplace, sku, wanted::text, coalesce(sending, known)::text AS submitted, held
FROM sellerflow.feed_items
WHERE account = %(account)s AND kind = %(kind)s AND pending AND load_id = %(load_id)s
    AND (held IS NOT NULL OR (%(dry_run)s AND outcome IN ('changed', 'superseded', 'resent')))
ORDER BY held IS NULL, sku, marketplace
LIMIT %(limit)s

-- name: refresh_statistics
-- A sample of 6,000 rows is enough to tell few pending rows from many.
SET LOCAL default_statistics_target = 20;
ANALYZE (SKIP_LOCKED) sellerflow.feed_items (account, kind, marketplace, sku, pending, submission_id, held, stopped, finding, restored, refused)

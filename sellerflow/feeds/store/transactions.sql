-- name: read_marks
SELECT token::text, generation, intact
FROM sellerflow.feed_accounts JOIN sellerflow.feed_marks USING (account)
WHERE account = %(account)s

-- name: mark_restored
WITH unconfirmed AS (
    UPDATE sellerflow.feed_items SET restored = true WHERE account = %(account)s AND NOT restored
), paused AS (
    INSERT INTO sellerflow.feed_pauses (account, paused_at) SELECT %(account)s, %(now)s WHERE %(paused)s ON CONFLICT DO NOTHING
)
UPDATE sellerflow.feed_accounts
SET restored_at = %(now)s, confirms_after = %(confirms_after)s, token = DEFAULT
WHERE account = %(account)s

-- name: write_marks
INSERT INTO sellerflow.feed_accounts AS a (account, written_by, written_in)
SELECT %(account)s, xid(pg_current_xact_id()), oid || '/' || 'sellerflow.feed_accounts'::regclass::oid
FROM pg_database
WHERE datname = current_database()
ON CONFLICT (account) DO UPDATE
SET generation = a.generation + 1, written_by = excluded.written_by, written_in = excluded.written_in
RETURNING token::text, generation, EXISTS (SELECT FROM sellerflow.feed_pauses WHERE account = %(account)s) AS paused

-- name: store_settings
WITH deleted AS (
    DELETE FROM sellerflow.feed_items
    WHERE account = %(account)s AND marketplace <> ALL (%(marketplaces)s::text[] || ''::text)
        AND (SELECT NOT marketplaces <@ %(marketplaces)s::text[] FROM sellerflow.feed_accounts WHERE account = %(account)s)
    RETURNING marketplace, pending
), moved AS (
    -- Stock that went through a removed marketplace is read again, to find another that lists the SKU.
    UPDATE sellerflow.feed_items
    SET store = NULL, looked_up = false, read_at = NULL
    WHERE account = %(account)s AND kind = 'inventory' AND store <> ALL (%(marketplaces)s::text[])
        AND (SELECT NOT marketplaces <@ %(marketplaces)s::text[] FROM sellerflow.feed_accounts WHERE account = %(account)s)
), unsent AS (
    SELECT string_agg(changes || ' in ' || marketplace, ', ' ORDER BY marketplace) AS dropped
    FROM (SELECT marketplace, count(*) AS changes FROM deleted WHERE pending GROUP BY 1) counted
)
UPDATE sellerflow.feed_accounts a
SET marketplaces = %(marketplaces)s::text[],
    every_marketplace = ARRAY(SELECT DISTINCT unnest(every_marketplace || %(marketplaces)s::text[])),
    dropped = coalesce(u.dropped, a.dropped),
    dropped_at = CASE WHEN u.dropped IS NULL THEN a.dropped_at ELSE %(now)s END,
    mode = %(mode)s, pilot_skus = %(pilot_skus)s::text[], read_first = %(read_first)s, max_stock_age = %(max_stock_age)s
FROM unsent u
WHERE account = %(account)s

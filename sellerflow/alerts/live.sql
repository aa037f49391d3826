-- name: read
SELECT * FROM sellerflow.account_settings WHERE account = %(account)s ORDER BY seen_at DESC

-- name: has_sent
SELECT EXISTS (SELECT FROM sellerflow.feed_submissions WHERE account = %(account)s) AS has_sent

-- name: record
-- One statement, so that no process can stall with the row locked, or die after recording a change and before queueing
-- its announcement. That is queued for every known channel, because a laptop's settings may lack the workers' channels.
WITH recorded AS (
    INSERT INTO sellerflow.account_settings AS s
        (account, reader, seen_at, live, pilot_skus, stopped_at, absent_tables, removed_tables)
    VALUES (
        %(account)s, %(reader)s, %(now)s, %(live)s, %(pilot_skus)s::text[], %(stopped_at)s,
        %(absent_tables)s::text[], %(removed_tables)s::text[]
    )
    ON CONFLICT (account, reader) DO UPDATE
    SET seen_at = excluded.seen_at, live = excluded.live, pilot_skus = excluded.pilot_skus,
        stopped_at = excluded.stopped_at, absent_tables = excluded.absent_tables, removed_tables = excluded.removed_tables,
        revision = s.revision + (
            (s.live, s.pilot_skus, s.stopped_at) IS DISTINCT FROM (excluded.live, excluded.pilot_skus, excluded.stopped_at)
        )::integer
    WHERE s.revision = %(revision)s
    RETURNING account
), queued AS (
    INSERT INTO sellerflow.alerts (channel, name, occasion, verdict)
    SELECT fingerprint, %(name)s, %(dedup_key)s, %(verdict)s
    FROM sellerflow.alert_channels, recorded
    WHERE %(verdict)s::text IS NOT NULL
    ON CONFLICT DO NOTHING
)
SELECT account FROM recorded

-- name: left_out
UPDATE sellerflow.account_settings SET seen_at = %(now)s, absent_tables = ARRAY[%(mark)s::text]
WHERE reader = %(reader)s AND account = ANY (%(accounts)s::text[])

-- name: forget
-- An account that has left the settings is marked as not live, so that it is announced again if it comes back.
WITH unused AS (
    DELETE FROM sellerflow.account_settings WHERE reader <> %(reader)s AND seen_at < %(unused_since)s
)
UPDATE sellerflow.account_settings SET live = false, revision = revision + 1
WHERE reader = %(reader)s AND live AND account <> ALL (%(accounts)s::text[])

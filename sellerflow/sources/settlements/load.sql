-- name: stored_day
SELECT EXISTS (SELECT FROM raw.settlement_events WHERE account = %(account)s AND day = %(day)s) AS has_rows,
       (SELECT read_at FROM sellerflow.settlement_days WHERE account = %(account)s AND day = %(day)s) AS read_at

-- name: before
SELECT (SELECT count(*) FROM raw.settlement_events WHERE account = %(account)s AND day = %(day)s) AS transactions,
       (SELECT read_at FROM sellerflow.settlement_days WHERE account = %(account)s AND day = %(day)s) AS read_at

-- name: stored
-- The LIMIT forces a lookup by key, even during a first backfill, when the table has no statistics yet.
SELECT found.*
FROM unnest(%(ids)s::text[]) AS wanted (id),
LATERAL (
    SELECT transaction_id, day, fingerprint, first_seen_at, changed_at
    FROM raw.settlement_events
    WHERE account = %(account)s AND transaction_id = wanted.id
    LIMIT 1
) found

-- name: open_stored_ids
DECLARE stored_ids NO SCROLL CURSOR FOR
SELECT transaction_id FROM raw.settlement_events WHERE account = %(account)s AND day = %(day)s

-- name: next_stored_ids
FETCH {count} FROM stored_ids

-- name: delete
DELETE FROM raw.settlement_events WHERE account = %(account)s AND transaction_id = ANY (%(ids)s)
RETURNING order_id, refund_id, shipment_id

-- name: copy
COPY {table} (account, transaction_id, {columns}) FROM STDIN

-- name: record_read
INSERT INTO sellerflow.settlement_days (account, day, read_at, newest_posted_at)
VALUES (%(account)s, %(day)s, %(stamp)s, %(newest)s)
ON CONFLICT (account, day) DO UPDATE
SET read_at = excluded.read_at, newest_posted_at = excluded.newest_posted_at, read_again = false

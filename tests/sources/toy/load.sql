-- name: stored_day
SELECT EXISTS (SELECT FROM raw.toy_visits WHERE account = %(account)s AND day = %(day)s) AS has_rows

-- name: log
INSERT INTO sellerflow.toy_loads (account, day, requested_at) VALUES (%(account)s, %(day)s, %(requested_at)s)
ON CONFLICT DO NOTHING

-- name: delete_vanished
DELETE FROM raw.toy_visits WHERE account = %(account)s AND day = %(day)s AND sku <> ALL (%(skus)s::text[])

-- name: upsert
INSERT INTO raw.toy_visits AS stored (account, day, sku, visits)
SELECT %(account)s, %(day)s, * FROM unnest(%(skus)s::text[], %(visits)s::integer[])
ON CONFLICT (account, day, sku) DO UPDATE SET visits = excluded.visits WHERE stored.visits <> excluded.visits

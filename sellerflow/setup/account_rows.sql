-- name: refuse_writes
-- WHEN keeps rows under other names from calling the function at all.
CREATE OR REPLACE TRIGGER sellerflow_former_names AFTER INSERT OR UPDATE OF {column} ON {table}
FOR EACH ROW WHEN ({condition}) EXECUTE FUNCTION sellerflow.refuse_former_name({column_name})

-- name: record_rename
WITH successor AS (
    INSERT INTO sellerflow.account_names (name, seller) VALUES (%(new)s, %(seller)s)
    ON CONFLICT (name) DO UPDATE SET seller = excluded.seller, renamed_to = NULL, renamed_at = NULL
), earlier AS (
    UPDATE sellerflow.account_names SET renamed_to = %(new)s WHERE renamed_to = %(old)s AND name <> %(new)s
)
INSERT INTO sellerflow.account_names VALUES (%(old)s, %(seller)s, %(new)s, %(now)s)
ON CONFLICT (name) DO UPDATE SET seller = excluded.seller, renamed_to = %(new)s, renamed_at = %(now)s

-- name: last_recorded
SELECT account FROM sellerflow.feed_loads WHERE account IN (%(old)s, %(new)s) ORDER BY id DESC LIMIT 1

-- name: unmark_repeated
-- These prices will come under the other name's prices_as_of, which says nothing about them.
UPDATE sellerflow.feed_items i
SET as_of = sellerflow.feed_as_of(i, a.prices_as_of), repeated = false
FROM sellerflow.feed_accounts a
WHERE a.account = %(account)s AND i.account = a.account AND i.repeated

-- name: drop_duplicates
DELETE FROM ONLY {table} a WHERE {inactive} AND EXISTS (SELECT FROM ONLY {table} b WHERE {active} AND {same_key})

-- name: drop_refused_sources
-- Of two such sources only the older has data, because pulls under the second name were refused.
DELETE FROM sellerflow.sources a USING sellerflow.sources b
WHERE {a} AND {b} AND (a.kind, a.product, a.report) = (b.kind, b.product, b.report) AND a.id > b.id

-- name: hold_unsent
UPDATE sellerflow.feed_items
SET held = 'it was left unsent under the name ' || account, held_at = %(now)s
WHERE account = %(account)s AND (pending OR sending IS NOT NULL) AND held IS NULL

-- name: intact
SELECT FROM sellerflow.feed_marks WHERE account = %(account)s AND intact

-- name: move
{step} AS (UPDATE ONLY {table} t SET {column} = {new} WHERE {condition} RETURNING 1)

-- name: keep_intact
UPDATE sellerflow.feed_accounts SET written_by = xid(pg_current_xact_id()) WHERE account = %(account)s

-- name: verdicts
SELECT name, verdict FROM ONLY {table} WHERE verdict::jsonb ->> 'account' = %(account)s

-- name: drop_duplicate_verdicts
DELETE FROM ONLY {table} a
WHERE name = %(name)s AND EXISTS (SELECT FROM ONLY {table} b WHERE name = %(new_name)s AND {same_key})

-- name: move_verdict
UPDATE ONLY {table} SET name = %(new_name)s, verdict = %(new_verdict)s WHERE name = %(name)s AND verdict = %(verdict)s

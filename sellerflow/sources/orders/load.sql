-- name: create
CREATE TEMPORARY TABLE staged ON COMMIT DROP AS SELECT {columns} FROM raw.amazon_order_lines WITH NO DATA

-- name: copy
COPY staged ({columns}) FROM STDIN (NULL '')

-- name: summary
SELECT count(*) AS rows, bool_or(purchased_at BETWEEN %(start)s AND %(end)s) AS in_window FROM staged

-- name: clear_flag
-- A person can only ask for orders by date, so their re-read clears the flag of the updates too.
UPDATE sellerflow.sources SET doubted_from = NULL
WHERE doubted_from IS NOT NULL AND (id = %(source_id)s OR (%(explicit)s AND kind = 'orders' AND owner = %(account)s))

-- name: flag_if_suspect
-- An order that changes again leaves its earlier day of update, so only updates up to the present must hold it.
UPDATE sellerflow.sources SET doubted_from = coalesce(doubted_from, (%(start)s AT TIME ZONE 'UTC')::date)
WHERE id = %(source_id)s AND (doubted_from IS NOT NULL OR EXISTS (
    SELECT FROM raw.amazon_order_lines
    WHERE account = %(account)s AND changed_at < %(planned_at)s AND CASE
        WHEN %(by_update)s THEN updated_at >= %(start)s AND %(end)s > %(requested_at)s
        ELSE purchased_at >= %(start)s AND purchased_at < %(end)s
    END
))

-- name: drop_outdated
-- If the file has an item as it stood at two times, only the later counts. Equal lines of one time all count.
DELETE FROM staged WHERE ctid = ANY (ARRAY(
    SELECT ctid FROM (
        SELECT ctid, rank() OVER (PARTITION BY order_id, coalesce(order_item_id, sku) ORDER BY updated_at DESC) AS age
        FROM staged
    ) ranked
    WHERE age > 1
))

-- name: delete_replaced
-- A stored order goes if the report has it otherwise, and is newer. Between equal times of update the later request wins.
-- The digests are added up, so that the order of the lines in the file changes nothing.
WITH listed AS (
    SELECT order_id, max(updated_at) AS updated_at, count(*) AS lines,
           sum(hashtextextended(ROW({columns})::text, 0)) AS digest
    FROM staged GROUP BY order_id
), replaced AS (
    SELECT order_id, stored.lines - listed.lines AS lines_lost
    FROM listed, LATERAL (
        SELECT max(updated_at) AS updated_at, max(changed_at) AS changed_at, count(*) AS lines,
               sum(hashtextextended(ROW({columns})::text, 0)) AS digest
        FROM raw.amazon_order_lines WHERE account = %(account)s AND order_id = listed.order_id
    ) stored
    WHERE stored.digest <> listed.digest
      AND (stored.updated_at, stored.changed_at) <= (listed.updated_at, %(requested_at)s)
), deleted AS (
    DELETE FROM raw.amazon_order_lines WHERE account = %(account)s AND order_id = ANY (ARRAY(SELECT order_id FROM replaced))
)
SELECT coalesce(sum(greatest(lines_lost, 0)), 0)::integer AS lines_lost FROM replaced

-- name: insert_new
-- The OFFSET forces a lookup by key, even during a first backfill, when the table has no statistics yet.
INSERT INTO raw.amazon_order_lines (account, line_number, changed_at, {columns})
SELECT %(account)s, row_number() OVER (PARTITION BY order_id ORDER BY sku, order_item_id), %(requested_at)s, {columns}
FROM staged
WHERE NOT EXISTS (
    SELECT FROM raw.amazon_order_lines WHERE account = %(account)s AND order_id = staged.order_id OFFSET 0
)

-- name: delete_unlisted
-- Unlike a join, EXCEPT never compares each row with every other, whatever the table's statistics say.
DELETE FROM raw.amazon_order_lines WHERE account = %(account)s AND order_id = ANY (ARRAY(
    SELECT order_id FROM raw.amazon_order_lines
    WHERE account = %(account)s AND purchased_at >= %(start)s AND purchased_at < %(end)s AND changed_at <= %(requested_at)s
    EXCEPT
    SELECT order_id FROM staged
))

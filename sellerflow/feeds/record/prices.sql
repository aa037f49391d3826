-- name: copy_incoming
COPY incoming (marketplace, sku, given, as_of) FROM STDIN

-- name: fewer_stored
-- The answer only chooses the quicker way, so the table's estimated size may stand in for a count.
SELECT (SELECT reltuples BETWEEN 1 AND %(limit)s - 1 FROM pg_class WHERE oid = 'sellerflow.feed_items'::regclass)
    OR (SELECT count(*) < %(limit)s FROM sellerflow.feed_items WHERE account = %(account)s AND kind = 'price') AS fewer

-- name: stored
-- A line for each row, as the input would repeat it. It shows the values only if the merge, given the same again, would
-- do nothing but move the row's as_of or, as `mark_repeats` does, make it pending for a resend.
-- In the statements below, `others` is the lines that the input did not repeat, each after its marketplace.
SELECT marketplace, string_agg(sku || E'\t' || CASE
    WHEN as_of <= %(as_of)s AND stamps IS NULL AND held IS NULL AND resend_after IS NULL AND refused IS NULL AND NOT restored
        AND (
            (%(full_resend)s OR sent_at < %(day_start)s) IS NOT TRUE
            OR (stopped IS NULL AND failures = 0 AND held_at IS NULL AND (resend OR NOT pending OR sending IS NOT NULL))
        )
    THEN replace(wanted::text, ' ', '') ELSE ''
END, E'\n') AS lines
FROM sellerflow.feed_items
WHERE account = %(account)s AND kind = 'price'
GROUP BY marketplace

-- name: stage_repeats
INSERT INTO incoming (marketplace, sku, given, as_of)
SELECT marketplace, sku, wanted, %(as_of)s
FROM sellerflow.feed_items
WHERE account = %(account)s AND kind = 'price' AND (marketplace, sku) NOT IN (
    SELECT split_part(line, E'\t', 1), split_part(line, E'\t', 2) FROM string_to_table(%(others)s, E'\n') AS line
)

-- name: unmark_incoming
UPDATE sellerflow.feed_items i
SET as_of = sellerflow.feed_as_of(i, %(prices_as_of)s), repeated = false
FROM incoming f
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'price', f.marketplace, f.sku) AND i.repeated

-- name: unmark_others
UPDATE sellerflow.feed_items i
SET as_of = sellerflow.feed_as_of(i, %(prices_as_of)s), repeated = false
FROM string_to_table(%(others)s, E'\n') AS line
WHERE (account, kind, marketplace, sku) = (%(account)s, 'price', split_part(line, E'\t', 1), split_part(line, E'\t', 2))
    AND repeated

-- name: mark_repeats
-- NOT IN always hashes the lines, whereas a join's plan depends on statistics.
WITH marked AS (
    UPDATE sellerflow.feed_items i
    SET (repeated, resend, outcome, load_id, since) = (
        SELECT true, i.resend OR resent, CASE WHEN resent THEN 'resent' ELSE i.outcome END,
            CASE WHEN resent THEN %(load_id)s ELSE i.load_id END, CASE WHEN resent THEN %(now)s ELSE i.since END
        FROM (SELECT (%(full_resend)s OR i.sent_at < %(day_start)s) IS TRUE AND NOT i.pending AND i.sending IS NULL AS resent) due
    )
    WHERE account = %(account)s AND kind = 'price'
        AND (NOT repeated OR ((%(full_resend)s OR sent_at < %(day_start)s) AND NOT pending AND sending IS NULL))
        AND (marketplace, sku) NOT IN (
            SELECT split_part(line, E'\t', 1), split_part(line, E'\t', 2) FROM string_to_table(%(others)s, E'\n') AS line
        )
    RETURNING load_id
)
SELECT count(*) AS resent FROM marked WHERE load_id = %(load_id)s

-- name: store_as_of
UPDATE sellerflow.feed_accounts SET prices_as_of = %(as_of)s WHERE account = %(account)s

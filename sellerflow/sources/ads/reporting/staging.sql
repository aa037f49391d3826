-- name: create
-- No table has statistics for these rows yet, and a nested loop chosen on that guess takes quadratic time.
SET LOCAL enable_nestloop = off; SET LOCAL enable_mergejoin = off; SET LOCAL work_mem = '64MB';
CREATE TEMPORARY TABLE staged (
    source_id integer, date date NOT NULL, currency text, {text_columns}, {metric_columns}, budget text, budget_type text
) ON COMMIT DROP

-- name: copy
COPY staged (source_id, {columns}) FROM STDIN (FORMAT csv, ESCAPE E'\\', NULL 'null')

-- name: summary
SELECT source_id, count(*) AS rows, {total} AS total,
       min(date) < %(start)s OR max(date) > %(end)s AS out_of_range,
       count({first_key}) < count(*) AS missing_id, count({main_metric}) = 0 AS missing_metric,
       (SELECT count(DISTINCT {key_hash}) < count(*) FROM staged) AS keys_may_repeat
FROM staged
GROUP BY source_id

-- name: add_up_repeats
-- The hash only picks the rows to look at. They are grouped by their real keys.
WITH repeats AS (
    DELETE FROM staged WHERE {key_hash} IN (SELECT {key_hash} FROM staged GROUP BY 1 HAVING count(*) > 1)
    RETURNING *, {budget_amount} AS amount
)
INSERT INTO staged (source_id, date, {keys}, currency, {labels}, {metrics}, budget, budget_type)
SELECT source_id, date, {stored_keys}, max(currency), {greatest_labels}, {summed_metrics},
       (array_agg(budget ORDER BY amount DESC NULLS LAST))[1], max({budget_type}) FILTER (WHERE amount IS NOT NULL)
FROM repeats
GROUP BY source_id, date, {stored_keys}

-- name: create
CREATE TEMPORARY TABLE staged (source_id integer, date date NOT NULL, currency text, {texts}, {metrics}) ON COMMIT DROP

-- name: copy
COPY staged (source_id, {columns}) FROM STDIN (FORMAT csv, ESCAPE E'\\', NULL 'null')

-- name: summary
SELECT source_id, count(*) AS rows, {total} AS total,
       min(date) < %(start)s OR max(date) > %(end)s AS out_of_range,
       count({first_key}) < count(*) AS missing_id, count({main_metric}) = 0 AS missing_metric
FROM staged
GROUP BY source_id

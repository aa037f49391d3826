-- name: create
CREATE TEMPORARY TABLE staged (source_id integer, date date NOT NULL, currency text, {texts}, {metrics}) ON COMMIT DROP

-- name: copy
COPY staged (source_id, {columns}) FROM STDIN (FORMAT csv, ESCAPE E'\\', NULL 'null')

-- name: summary
SELECT source_id, count(*) AS rows, {total} AS total,
       min(date) < %(start)s OR max(date) > %(end)s AS strays,
       count({first_key}) < count(*) AS nameless, count({evidence}) = 0 AS blank
FROM staged
GROUP BY source_id

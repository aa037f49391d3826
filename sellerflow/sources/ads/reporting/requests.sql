-- name: open
SELECT * FROM sellerflow.report_requests
WHERE closed_at IS NULL AND api = %(api)s AND purpose = 'load'
ORDER BY end_date DESC, id

-- name: running
SELECT * FROM sellerflow.report_requests
WHERE closed_at IS NULL AND api = 'v1' AND account = ANY (%(accounts)s) AND report_id IS NOT NULL AND queue_time IS NULL

-- name: reread
SELECT * FROM sellerflow.report_requests WHERE id = %(id)s AND closed_at IS NULL

-- name: start
UPDATE sellerflow.report_requests SET report_id = %(report_id)s, start_date = %(start)s, requested_at = %(now)s
WHERE id = %(id)s
RETURNING *

-- name: too_large
SELECT id, min(days) AS days
FROM (
    SELECT unnest(source_ids) AS id, end_date - start_date + 1 AS days
    FROM sellerflow.report_requests
    WHERE closed_at > %(since)s AND outcome = 'too large'
) refused
GROUP BY id

-- name: resume
UPDATE sellerflow.report_requests SET overrule = overrule OR (%(overrule)s AND start_date = %(start)s)
WHERE id = (
    SELECT max(id) FROM sellerflow.report_requests
    WHERE closed_at IS NULL AND api = %(api)s AND purpose = %(purpose)s
      AND source_ids = %(source_ids)s::integer[] AND end_date = %(end)s
      AND start_date <= %(start)s AND (start_date = %(start)s OR NOT %(overrule)s)
)
RETURNING *

-- name: store
-- A conflict is a report that another worker stored first, or a stuck one that Amazon would not cancel.
INSERT INTO sellerflow.report_requests AS r
    (api, account, purpose, report_id, source_ids, start_date, end_date, planned_at, requested_at, overrule,
     replacements)
VALUES (
    %(api)s, %(account)s, %(purpose)s, %(report_id)s, %(source_ids)s::integer[], %(start)s, %(end)s, %(planned_at)s,
    %(requested_at)s, %(overrule)s,
    coalesce((
        SELECT CASE outcome WHEN 'loaded' THEN 0 WHEN 'stuck' THEN replacements + 1 ELSE replacements END
        FROM sellerflow.report_requests
        WHERE source_ids = %(source_ids)s::integer[] AND end_date = %(end)s AND outcome <> 'superseded'
        ORDER BY id DESC LIMIT 1
    ), 0)
)
ON CONFLICT (api, report_id, source_ids, purpose) DO UPDATE
SET outcome = NULL, closed_at = NULL, overrule = r.overrule OR excluded.overrule,
    replacements = greatest(r.replacements, excluded.replacements)
RETURNING *

-- name: close
UPDATE sellerflow.report_requests SET outcome = %(outcome)s, closed_at = %(now)s
WHERE id = %(id)s AND (closed_at IS NULL OR %(outcome)s = 'loaded')

-- name: queue_time
UPDATE sellerflow.report_requests SET queue_time = %(queue_time)s WHERE id = %(id)s

-- name: bad_download
UPDATE sellerflow.report_requests SET bad_downloads = bad_downloads + 1 WHERE id = %(id)s RETURNING bad_downloads

-- name: record_suspect_empty
UPDATE sellerflow.report_requests
SET doubted_source_ids = array_remove(doubted_source_ids, %(source_id)s::integer) || %(source_id)s::integer
WHERE id = %(id)s

-- name: empty_twice
SELECT s.id
FROM sellerflow.sources s
JOIN sellerflow.report_requests r ON s.id = ANY (r.doubted_source_ids)
WHERE s.doubted_from IS NOT NULL AND r.closed_at > %(since)s
GROUP BY s.id
HAVING count(*) >= 2

-- name: failing_days
SELECT id, array_agg(day) AS days
FROM (
    SELECT id_of_source AS id, start_date + later AS day
    FROM sellerflow.report_requests, unnest(source_ids) id_of_source, generate_series(0, end_date - start_date) later
    WHERE closed_at > %(since)s AND outcome IN ('failed', 'damaged', 'gone') AND report_id IS NOT NULL
    GROUP BY 1, 2
    HAVING count(*) >= 6
) failing
WHERE NOT EXISTS (SELECT FROM sellerflow.coverage c WHERE c.source_id = failing.id AND c.day = failing.day)
GROUP BY id

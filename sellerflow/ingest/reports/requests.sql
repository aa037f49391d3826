-- name: open
SELECT * FROM sellerflow.report_requests WHERE closed_at IS NULL AND api = ANY (%(apis)s) ORDER BY end_date DESC, id

-- name: sent
UPDATE sellerflow.report_requests SET report_id = %(report_id)s, start_date = %(start)s, requested_at = %(now)s
WHERE id = %(id)s
RETURNING *

-- name: too_large
SELECT source_id, min(end_date - start_date + 1) AS days
FROM sellerflow.report_requests, unnest(source_ids) source_id
WHERE closed_at > %(since)s AND outcome = 'too large'
GROUP BY source_id

-- name: resume
-- The column `overrule` holds `explicit`. An explicit spec resumes only a request for exactly its days.
UPDATE sellerflow.report_requests SET overrule = overrule OR (%(explicit)s AND start_date = %(start)s)
WHERE id = (
    SELECT max(id) FROM sellerflow.report_requests
    WHERE closed_at IS NULL AND api = %(api)s AND purpose = %(purpose)s
      AND source_ids = %(source_ids)s::integer[] AND end_date = %(end)s
      AND start_date <= %(start)s AND (start_date = %(start)s OR NOT %(explicit)s)
)
RETURNING *

-- name: store
-- A conflict is a report that another worker stored first, or a stuck one that Amazon would not cancel.
INSERT INTO sellerflow.report_requests AS r
    (api, account, purpose, report_id, source_ids, start_date, end_date, planned_at, requested_at, overrule,
     replacements)
VALUES (
    %(api)s, %(account)s, %(purpose)s, %(report_id)s, %(source_ids)s::integer[], %(start)s, %(end)s,
    least(%(planned_at)s, %(requested_at)s), %(requested_at)s, %(explicit)s,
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

-- name: still_queued
UPDATE sellerflow.report_requests SET seen_queued_at = %(now)s WHERE id = %(id)s

-- name: queue_time
UPDATE sellerflow.report_requests SET queue_time = %(queue_time)s WHERE id = %(id)s

-- name: bad_download
UPDATE sellerflow.report_requests SET bad_downloads = bad_downloads + 1 WHERE id = %(id)s RETURNING bad_downloads

-- name: failing_days
SELECT source_id, array_agg(day) AS days
FROM (
    SELECT source_id, start_date + n AS day
    FROM sellerflow.report_requests, unnest(source_ids) source_id, generate_series(0, end_date - start_date) n
    WHERE closed_at > %(since)s AND outcome IN ('failed', 'damaged', 'gone') AND report_id IS NOT NULL
    GROUP BY 1, 2
    HAVING count(*) >= 6
) failing
WHERE NOT EXISTS (
    SELECT FROM sellerflow.coverage c WHERE c.source_id = failing.source_id AND c.day = failing.day AND c.origin <> 'cancelled'
)
GROUP BY source_id

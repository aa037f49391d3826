-- name: long_open
SELECT id, purpose, api, account, source_ids
FROM sellerflow.report_requests
WHERE api IN ('v3', 'v1') AND closed_at IS NULL AND requested_at < %(before)s

-- name: close
UPDATE sellerflow.report_requests SET outcome = 'superseded', closed_at = %(now)s
WHERE id = ANY (%(ids)s::bigint[]) AND closed_at IS NULL

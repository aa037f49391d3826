-- name: has_newer
SELECT FROM sellerflow.sources WHERE id = %(source_id)s AND last_good_at > %(requested_at)s

-- name: stored
UPDATE sellerflow.sources SET last_good_at = %(requested_at)s, last_error = NULL, last_error_at = NULL
WHERE id = %(source_id)s

-- name: close
UPDATE sellerflow.report_requests SET outcome = 'superseded', closed_at = %(now)s
WHERE api = %(api)s AND closed_at IS NULL AND requested_at < %(before)s

-- name: profiles
SELECT FROM sellerflow.ad_profiles WHERE account = %(account)s

-- name: close
UPDATE sellerflow.report_requests SET outcome = 'superseded', closed_at = %(now)s
WHERE id = ANY (%(ids)s::bigint[]) AND closed_at IS NULL

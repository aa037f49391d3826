-- name: days_of_origin
SELECT day FROM sellerflow.coverage WHERE source_id = %(source_id)s AND origin = %(origin)s

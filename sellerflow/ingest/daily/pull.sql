-- name: state
SELECT doubted_from IS NOT NULL AS suspect_empty, requested_at
FROM sellerflow.sources
LEFT JOIN sellerflow.coverage ON source_id = id AND day = %(day)s
WHERE id = %(source_id)s

-- name: set_suspect_empty
UPDATE sellerflow.sources SET doubted_from = %(day)s WHERE id = %(source_id)s

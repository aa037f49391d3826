-- name: prune
DELETE FROM sellerflow.toy_loads WHERE requested_at < %(history_from)s

-- name: read
SELECT fingerprint, first_seen_at, last_delivered_at, failing_since, coalesce(last_error, '') AS last_error
FROM sellerflow.alert_channels

-- name: register
INSERT INTO sellerflow.alert_channels (fingerprint, label, first_seen_at)
VALUES (%(fingerprint)s, %(label)s, %(now)s)
ON CONFLICT DO NOTHING

-- name: delivered
UPDATE sellerflow.alert_channels SET last_delivered_at = %(now)s, failing_since = NULL, last_error = NULL
WHERE fingerprint = %(fingerprint)s

-- name: failed
UPDATE sellerflow.alert_channels SET failing_since = coalesce(failing_since, %(now)s), last_error = %(error)s
WHERE fingerprint = %(fingerprint)s

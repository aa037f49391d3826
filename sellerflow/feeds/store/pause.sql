-- name: pause
INSERT INTO sellerflow.feed_pauses AS p (account, paused_at)
SELECT unnest(%(accounts)s::text[]), %(now)s
ON CONFLICT (account) DO UPDATE SET paused_at = p.paused_at
RETURNING account, paused_at

-- name: resume
DELETE FROM sellerflow.feed_pauses WHERE account = %(account)s

-- name: paused
SELECT paused_at FROM sellerflow.feed_pauses WHERE account = %(account)s

-- name: paused_accounts
SELECT account FROM sellerflow.feed_pauses

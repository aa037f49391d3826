-- name: store_source_error
INSERT INTO sellerflow.feed_sources (account, kind, watched_since, error)
VALUES (%(account)s, %(kind)s, %(now)s, %(error)s)
ON CONFLICT (account, kind) DO UPDATE SET error = excluded.error

-- name: watch_sources
INSERT INTO sellerflow.feed_sources (account, kind, watched_since)
SELECT unnest(%(accounts)s::text[]), unnest(%(kinds)s::text[]), %(now)s
ON CONFLICT DO NOTHING

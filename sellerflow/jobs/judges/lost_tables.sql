-- name: used_by_feeds
-- Read from the data itself, so that it also holds for a database that an earlier release filled.
SELECT name
FROM (SELECT 'sp_api' UNION ALL SELECT 'sources.' || kind FROM sellerflow.feed_sources WHERE account = %(account)s)
    AS tables (name)
WHERE EXISTS (SELECT FROM sellerflow.feed_loads WHERE account = %(account)s)

-- name: pulled
SELECT DISTINCT kind FROM sellerflow.sources
WHERE owner = %(account)s AND EXISTS (SELECT FROM sellerflow.coverage WHERE source_id = id)

-- name: workers
SELECT absent_tables, removed_tables
FROM sellerflow.account_settings
WHERE account = %(account)s AND reader = %(reader)s AND seen_at > %(since)s

-- name: deployed
UPDATE sellerflow.account_settings
SET absent_tables = %(absent_tables)s::text[], removed_tables = %(removed_tables)s::text[]
WHERE account = %(account)s AND reader = %(reader)s

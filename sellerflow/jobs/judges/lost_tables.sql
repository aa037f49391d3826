-- name: used
-- Read from the data itself, so that it holds for a database that an earlier release filled.
SELECT 'ads' AS name WHERE EXISTS (SELECT FROM sellerflow.ad_profiles WHERE account = %(account)s)
UNION ALL
SELECT 'sp_api'
WHERE EXISTS (SELECT FROM sellerflow.feed_loads WHERE account = %(account)s) OR EXISTS (
    SELECT FROM sellerflow.sources s JOIN sellerflow.coverage c ON c.source_id = s.id
    WHERE s.kind = 'settlements' AND s.owner = %(account)s
)
UNION ALL
SELECT 'sources.' || kind
FROM sellerflow.feed_sources
WHERE account = %(account)s AND EXISTS (SELECT FROM sellerflow.feed_loads WHERE account = %(account)s)

-- name: workers
SELECT absent_tables, removed_tables
FROM sellerflow.account_settings
WHERE account = %(account)s AND reader = %(reader)s AND seen_at > %(since)s

-- name: deployed
UPDATE sellerflow.account_settings
SET absent_tables = %(absent_tables)s::text[], removed_tables = %(removed_tables)s::text[]
WHERE account = %(account)s AND reader = %(reader)s

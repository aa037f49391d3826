-- name: account_tables
SELECT n.nspname AS schema, c.relname AS name, ARRAY(
    SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum = ANY (k.conkey)
) AS key
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
WHERE c.oid = ANY (%(ours)s::oid[]) AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'account')
ORDER BY 1, 2

-- name: has_rows
SELECT FROM ONLY {table} t WHERE {condition} LIMIT 1

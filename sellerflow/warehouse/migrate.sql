-- name: has_migrations_table
SELECT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'sellerflow' AND tablename = 'migrations') AS present

-- name: create_migrations_table
-- CREATE SCHEMA IF NOT EXISTS needs a right on the database even when an administrator has made the schema.
DO $$
DECLARE wanted text;
BEGIN
    FOREACH wanted IN ARRAY ARRAY['sellerflow', 'raw', 'analytics'] LOOP
        IF to_regnamespace(wanted) IS NULL THEN
            EXECUTE 'CREATE SCHEMA ' || quote_ident(wanted);
        END IF;
    END LOOP;
END $$;
CREATE TABLE sellerflow.migrations (
    name text PRIMARY KEY,
    applied_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE sellerflow.migrations IS 'The migrations that have been applied.';
COMMENT ON COLUMN sellerflow.migrations.name IS 'The migration''s file name, without its ending.';
COMMENT ON COLUMN sellerflow.migrations.applied_at IS 'When it was applied.';

-- name: applied
SELECT name, applied_at FROM sellerflow.migrations

-- name: record
INSERT INTO sellerflow.migrations (name) VALUES (%(name)s)

-- name: delete_signature
DELETE FROM sellerflow.migrations WHERE starts_with(name, %(prefix)s)

-- name: relations
-- Every object whose name could clash with a new table or view. We recognise our tables by the name of the primary
-- key, which survives a dump and restore, and our views by the comment on the last column.
SELECT n.nspname || '.' || c.relname AS name, c.oid, c.relkind AS kind,
       EXISTS (
           SELECT FROM pg_constraint k
           WHERE k.conrelid = c.oid AND k.conname::text = 'sellerflow_' || c.relname || '_key'
       ) AS has_our_key,
       col_description(c.oid, c.relnatts) AS last_comment
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE n.nspname IN ('raw', 'analytics', 'sellerflow')
UNION ALL
SELECT n.nspname || '.' || t.typname, t.oid, 'c', false, NULL
FROM pg_type t
JOIN pg_namespace n ON n.oid = t.typnamespace
WHERE n.nspname IN ('raw', 'analytics') AND t.typtype IN ('d', 'e', 'm', 'r')

-- name: grants
-- Only a role that runs sellerflow has a use for sellerflow.sources. Its owner's rights are not listed until some are granted.
SELECT format(
    'GRANT %%s ON %%s TO %%s', string_agg(privilege_type, ', '), added::regclass,
    CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
) AS statement
FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))), unnest(%(added)s::oid[]) added
WHERE oid = to_regclass('sellerflow.sources') AND grantee::regrole <> quote_ident(current_user)::regrole
GROUP BY added, grantee

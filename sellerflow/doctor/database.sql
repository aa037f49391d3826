-- name: role
SELECT quote_ident(current_user) AS name,
    pg_is_in_recovery() OR current_setting('transaction_read_only')::boolean AS read_only,
    (SELECT setting::bigint * interval '1 ms' FROM pg_settings WHERE name = 'statement_timeout') AS statement_timeout,
    CASE WHEN NOT rolsuper THEN least(nullif(rolconnlimit, -1), nullif(datconnlimit, -1)) END AS connection_limit
FROM pg_roles, pg_database
WHERE rolname = session_user AND datname = current_database()

-- name: missing_rights
-- Name objects by oid, because looking one up by name needs a right on its schema.
WITH schemas AS (
    SELECT name, n.oid
    FROM unnest(ARRAY['sellerflow', 'raw', 'analytics']) name LEFT JOIN pg_namespace n ON nspname = name
), relations AS (
    SELECT oid, relkind, relnamespace::regnamespace || '.' || quote_ident(relname) AS name
    FROM pg_class
    WHERE oid = ANY (%(ours)s::oid[]) OR oid IN ('pg_locks'::regclass, 'pg_stat_activity'::regclass)
), rights (privilege, kind, object, held, for_migrations) AS (
    SELECT 'TEMPORARY', 'DATABASE', quote_ident(current_database()),
        has_database_privilege(current_database(), 'TEMPORARY'), false
    UNION ALL
    SELECT 'CREATE', 'DATABASE', quote_ident(current_database()),
        has_database_privilege(current_database(), 'CREATE'), true
    WHERE EXISTS (SELECT FROM schemas WHERE oid IS NULL)
    UNION ALL
    SELECT 'USAGE', 'LANGUAGE', 'plpgsql', has_language_privilege('plpgsql', 'USAGE'), true
    UNION ALL
    SELECT privilege, 'SCHEMA', name, has_schema_privilege(oid, privilege), privilege = 'CREATE'
    FROM schemas, unnest(ARRAY['USAGE', 'CREATE']) privilege
    UNION ALL
    SELECT privilege, 'TABLE', name, has_table_privilege(oid, privilege),
        name = 'sellerflow.migrations' AND privilege <> 'SELECT'
    FROM relations, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege
    WHERE relkind = 'r' OR privilege = 'SELECT'
    UNION ALL
    SELECT 'EXECUTE', 'FUNCTION', oid::regprocedure::text, has_function_privilege(oid, 'EXECUTE'), false
    FROM pg_proc
    WHERE pronamespace = (SELECT oid FROM schemas WHERE name = 'sellerflow')
        OR pronamespace = 'pg_catalog'::regnamespace AND proname IN (
            'pg_advisory_xact_lock', 'pg_try_advisory_xact_lock', 'pg_advisory_unlock', 'pg_terminate_backend',
            'pg_stat_clear_snapshot', 'pg_stat_get_activity', 'pg_lock_status', 'pg_current_xact_id',
            'pg_try_advisory_xact_lock_shared'
        )
)
SELECT privileges, kind, array_agg(object ORDER BY object) AS objects, for_migrations
FROM (
    SELECT string_agg(privilege, ', ' ORDER BY privilege) AS privileges, kind, object, for_migrations
    FROM rights WHERE NOT held GROUP BY kind, object, for_migrations
) missing
GROUP BY privileges, kind, for_migrations
ORDER BY kind, privileges

-- name: not_owned
SELECT name, owner::regrole::text AS owner
FROM (
    SELECT relnamespace::regnamespace || '.' || relname, relowner FROM pg_class WHERE oid = ANY (%(ours)s::oid[])
    UNION ALL
    SELECT 'sellerflow.' || proname, proowner FROM pg_proc WHERE pronamespace = to_regnamespace('sellerflow')
) ours (name, owner)
WHERE NOT pg_has_role(owner, 'USAGE')
ORDER BY name

-- name: row_secured
SELECT relnamespace::regnamespace || '.' || relname AS name
FROM pg_class
WHERE oid = ANY (%(ours)s::oid[]) AND row_security_active(oid)
ORDER BY name

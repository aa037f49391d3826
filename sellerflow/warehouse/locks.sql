-- name: try_transaction
SELECT pg_try_advisory_xact_lock(hashtextextended(%(name)s, 0)) AS locked,
    set_config('idle_in_transaction_session_timeout', %(timeout)s, true)

-- name: try_session
SELECT name, pg_try_advisory_lock(hashtextextended(name, 0)) AS locked,
    set_config('idle_session_timeout', %(timeout)s, false)
FROM unnest(%(names)s::text[]) name

-- name: unlock
SELECT pg_advisory_unlock(hashtextextended(name, 0)) FROM unnest(%(names)s::text[]) name

-- name: clear_activity_snapshot
-- Postgres otherwise shows a transaction the same snapshot of pg_stat_activity every time.
SELECT pg_stat_clear_snapshot()

-- name: end_stalled_holders
SELECT name, pid, coalesce(a.state_change, clock_timestamp()) AS active_at,
    CASE WHEN a.wait_event_type = 'Client' AND a.state_change < clock_timestamp() - %(after)s
        AND pg_has_role(a.usesysid, 'USAGE') THEN pg_terminate_backend(pid) END AS ended
FROM pg_locks l JOIN pg_stat_activity a USING (pid)
JOIN unnest(%(names)s::text[]) name ON (l.classid::bigint << 32 | l.objid::bigint) = hashtextextended(name, 0)
WHERE l.locktype = 'advisory' AND l.granted AND a.datname = current_database()

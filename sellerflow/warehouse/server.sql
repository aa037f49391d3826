-- name: identify
-- Some proxies pin a client to one backend only after it takes a session lock. The lock is released in the same
-- statement, so that a pooler which shares backends is not left holding it.
SELECT pg_backend_pid() AS pid,
    CASE WHEN pg_try_advisory_lock(hashtextextended('sellerflow backend ' || pg_backend_pid(), 0))
        THEN pg_advisory_unlock(hashtextextended('sellerflow backend ' || pg_backend_pid(), 0)) END AS released

-- name: configure
-- The keepalives make the server drop a client that vanished without closing, which releases its locks.
SET TimeZone = 'UTC'; SET DateStyle = 'ISO'; SET jit = off;
SET tcp_keepalives_idle = 60; SET tcp_keepalives_interval = 10; SET tcp_keepalives_count = 6;
SET default_transaction_isolation = 'read committed';
SELECT set_config('lock_timeout', {lock_timeout}, false) WHERE current_setting('lock_timeout') = '0'

-- name: busy
-- A state that this role may not see counts as busy.
SELECT pid, wait_event = 'ClientRead' AS awaits_client, bytes_processed AS copied
FROM pg_stat_activity LEFT JOIN pg_stat_progress_copy USING (pid)
WHERE pid = ANY (%(pids)s) AND (state LIKE 'idle%%') IS NOT TRUE

-- name: terminate
SELECT pg_terminate_backend(%(pid)s)

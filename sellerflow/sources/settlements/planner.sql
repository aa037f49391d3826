-- name: deferred_days
SELECT DISTINCT day FROM raw.settlement_events WHERE account = %(account)s AND status = 'DEFERRED'

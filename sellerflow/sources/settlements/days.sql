-- name: deferred_days
SELECT DISTINCT day FROM raw.settlement_events WHERE account = %(account)s AND status = 'DEFERRED'

-- name: outdated_days
SELECT day FROM sellerflow.settlement_days WHERE account = %(account)s AND read_again

-- name: keep_outdated
UPDATE sellerflow.settlement_days SET read_again = false WHERE account = %(account)s AND day = %(day)s AND read_again

-- name: record
INSERT INTO sellerflow.settlement_lags AS known (account, seen_on, hours, transactions)
SELECT %(account)s, %(day)s, new.hours, new.transactions
FROM unnest(%(hours)s::integer[], %(counts)s::integer[]) AS new (hours, transactions)
ON CONFLICT (account, seen_on, hours) DO UPDATE SET transactions = known.transactions + excluded.transactions

-- name: read
SELECT seen_on, hours, transactions
FROM sellerflow.settlement_lags
WHERE account = %(account)s AND seen_on BETWEEN %(start)s AND %(end)s
ORDER BY seen_on

-- name: newest
SELECT max(newest_posted_at) AS posted_at FROM sellerflow.settlement_days WHERE account = %(account)s

-- name: prune
DELETE FROM sellerflow.settlement_lags WHERE seen_on < %(history_from)s::date

-- name: differing
SELECT p.group_id, p.date, p.currency, p.amount, p.difference
FROM raw.amazon_payouts stored
CROSS JOIN LATERAL (
    -- The OFFSET keeps the transactions of older payouts from being added up.
    SELECT * FROM analytics.payouts WHERE account = stored.account AND group_id = stored.group_id OFFSET 0
) p
WHERE stored.account = %(account)s AND greatest(stored.ended_at, stored.first_seen_at) >= %(since)s
  AND p.state = 'differs'
ORDER BY p.date, p.group_id

-- name: latest
SELECT account, marketplace, date, currency, amount, difference, state
FROM analytics.payouts
WHERE (account, group_id) IN (
    SELECT account, group_id FROM raw.amazon_payouts
    WHERE account = ANY (%(accounts)s) AND ended_at IS NOT NULL
    ORDER BY ended_at DESC, account, group_id
    LIMIT %(limit)s
)
ORDER BY ended_at DESC, account, group_id

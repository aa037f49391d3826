-- name: unsettled_days
-- Most payouts tie once the usual pulls have outlasted Amazon's lag, so a payout's days are read again only after that.
SELECT day FROM raw.settlement_events WHERE account = %(account)s AND status = 'DEFERRED'
UNION
SELECT needed.day
FROM analytics.payouts payout
JOIN sellerflow.payout_days needed USING (account, group_id)
WHERE account = %(account)s AND payout.state = 'waiting' AND NOT needed.final
  AND coalesce(payout.ended_at, '-infinity') + interval '48 hours'
      <= (SELECT max(read_at) FROM sellerflow.settlement_days WHERE account = %(account)s)

-- name: outdated_days
SELECT day FROM sellerflow.settlement_days WHERE account = %(account)s AND read_again

-- name: keep_outdated
UPDATE sellerflow.settlement_days SET read_again = false WHERE account = %(account)s AND day = %(day)s AND read_again

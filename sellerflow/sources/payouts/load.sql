-- name: still_open
SELECT DISTINCT (started_at AT TIME ZONE 'UTC')::date AS day
FROM raw.amazon_payouts
WHERE account = %(account)s AND lower(status) IS DISTINCT FROM 'closed' AND started_at IS NOT NULL

-- name: opened_since
SELECT FROM raw.amazon_payouts
WHERE account = %(account)s AND (started_at AT TIME ZONE 'UTC')::date >= %(since)s
LIMIT 1

-- name: store
INSERT INTO raw.amazon_payouts AS p (
    account, group_id, status, started_at, ended_at, currency, opening_balance, amount, bank_currency, bank_amount,
    transfer_status, transferred_at, trace_id, account_tail, first_seen_at, changed_at
)
SELECT %(account)s, group_id, status, started_at, ended_at, currency, opening_balance, amount, bank_currency, bank_amount,
       transfer_status, transferred_at, trace_id, account_tail, %(stamp)s, %(stamp)s
FROM jsonb_populate_recordset(NULL::raw.amazon_payouts, %(groups)s::jsonb)
ON CONFLICT (account, group_id) DO UPDATE
SET status = excluded.status, started_at = excluded.started_at, ended_at = excluded.ended_at,
    currency = excluded.currency, opening_balance = excluded.opening_balance, amount = excluded.amount,
    bank_currency = excluded.bank_currency, bank_amount = excluded.bank_amount,
    transfer_status = excluded.transfer_status, transferred_at = excluded.transferred_at,
    trace_id = excluded.trace_id, account_tail = excluded.account_tail, changed_at = excluded.changed_at
WHERE (p.status, p.started_at, p.ended_at, p.currency, p.opening_balance, p.amount, p.bank_currency, p.bank_amount,
       p.transfer_status, p.transferred_at, p.trace_id, p.account_tail)
    IS DISTINCT FROM
      (excluded.status, excluded.started_at, excluded.ended_at, excluded.currency, excluded.opening_balance,
       excluded.amount, excluded.bank_currency, excluded.bank_amount, excluded.transfer_status,
       excluded.transferred_at, excluded.trace_id, excluded.account_tail)

CREATE TABLE raw.amazon_payouts (
    account text NOT NULL,
    group_id text NOT NULL,
    status text,
    started_at timestamptz,
    ended_at timestamptz,
    currency text,
    opening_balance numeric,
    amount numeric,
    bank_currency text,
    bank_amount numeric,
    transfer_status text,
    transferred_at timestamptz,
    trace_id text,
    account_tail text,
    first_seen_at timestamptz NOT NULL,
    changed_at timestamptz NOT NULL,
    CONSTRAINT sellerflow_amazon_payouts_key PRIMARY KEY (account, group_id)
);
COMMENT ON TABLE raw.amazon_payouts IS 'One row for each financial event group: a period whose transactions Amazon pays out together.';
COMMENT ON COLUMN raw.amazon_payouts.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.amazon_payouts.group_id IS 'Amazon''s id, which is financial_event_group_id in raw.settlement_events.';
COMMENT ON COLUMN raw.amazon_payouts.status IS 'Amazon''s word: Open or Closed.';
COMMENT ON COLUMN raw.amazon_payouts.started_at IS 'When the period opened.';
COMMENT ON COLUMN raw.amazon_payouts.ended_at IS 'When it closed; null while it is open.';
COMMENT ON COLUMN raw.amazon_payouts.currency IS 'The store''s currency, that of opening_balance and amount.';
COMMENT ON COLUMN raw.amazon_payouts.opening_balance IS 'What the period before carried over.';
COMMENT ON COLUMN raw.amazon_payouts.amount IS 'The payout, or the balance so far while the period is open. A negative one is charged or carried over.';
COMMENT ON COLUMN raw.amazon_payouts.bank_currency IS 'The currency of bank_amount.';
COMMENT ON COLUMN raw.amazon_payouts.bank_amount IS 'The payout as Amazon converted it for the bank account; null if it was not converted.';
COMMENT ON COLUMN raw.amazon_payouts.transfer_status IS 'Amazon''s word for the bank transfer, such as Succeeded.';
COMMENT ON COLUMN raw.amazon_payouts.transferred_at IS 'When Amazon began the transfer or the charge.';
COMMENT ON COLUMN raw.amazon_payouts.trace_id IS 'The id by which a bank finds the transfer.';
COMMENT ON COLUMN raw.amazon_payouts.account_tail IS 'The last digits of the bank account or card.';
COMMENT ON COLUMN raw.amazon_payouts.first_seen_at IS 'When a pull first found it.';
COMMENT ON COLUMN raw.amazon_payouts.changed_at IS 'When a pull first found it as it is now.';

-- It holds the rows of analytics.settlements_cash, so that a payout is added up without reading the table.
CREATE INDEX sellerflow_settlement_events_payout ON raw.settlement_events (financial_event_group_id, account, day)
INCLUDE (marketplace, currency, amount)
WHERE coalesce(status, 'RELEASED') = 'RELEASED' AND NOT is_payout;

-- A transaction can appear 48 hours late, so it may count in a period that opened up to two days after it.
-- It can also get its group's id later than that, so a day with a transaction that has none is given a week.
CREATE VIEW sellerflow.payout_days AS
SELECT p.account, p.group_id, stored.day,
       stored.read_at >= coalesce(p.ended_at, p.changed_at) + CASE
           WHEN (
               SELECT true FROM raw.settlement_events e
               WHERE e.financial_event_group_id IS NULL AND e.account = p.account AND e.day = stored.day
                 AND coalesce(e.status, 'RELEASED') = 'RELEASED' AND NOT e.is_payout AND e.currency = p.currency
               LIMIT 1
           ) THEN interval '168 hours' ELSE interval '48 hours'
       END AS final
FROM raw.amazon_payouts p
JOIN sellerflow.settlement_days stored ON stored.account = p.account AND stored.day
    BETWEEN (p.started_at AT TIME ZONE 'UTC')::date - 2 AND (coalesce(p.ended_at, p.changed_at) AT TIME ZONE 'UTC')::date
WHERE stored.newest_posted_at IS NOT NULL OR stored.read_at < stored.day + 540;
COMMENT ON VIEW sellerflow.payout_days IS 'The loaded days of settlements that can hold a payout''s transactions. An empty answer after 540 days does not count, since Amazon may have dropped the day.';
COMMENT ON COLUMN sellerflow.payout_days.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.payout_days.group_id IS 'The payout in raw.amazon_payouts.';
COMMENT ON COLUMN sellerflow.payout_days.day IS 'The UTC day.';
COMMENT ON COLUMN sellerflow.payout_days.final IS 'Whether it was read so long after the period closed that a new reading would add nothing.';

COMMENT ON COLUMN sellerflow.sources.retention_days IS 'Set once Amazon has said or shown that it keeps fewer days than are asked for.';

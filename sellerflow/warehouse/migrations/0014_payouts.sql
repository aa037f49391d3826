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

CREATE VIEW analytics.payouts AS
SELECT p.account, p.group_id, held.marketplace, (p.ended_at AT TIME ZONE 'UTC')::date AS date, p.status,
       p.started_at, p.ended_at, p.currency, p.opening_balance, p.amount,
       CASE WHEN days.period_loaded OR rest.amount = 0 THEN held.total END AS transactions_total,
       CASE WHEN days.period_loaded OR rest.amount = 0 THEN rest.amount END AS difference,
       CASE
           WHEN lower(p.status) IS DISTINCT FROM 'closed' THEN 'open'
           WHEN rest.amount = 0 THEN 'ties'
           WHEN rest.amount IS NULL OR days.all_loaded IS NOT TRUE THEN 'unchecked'
           WHEN days.final THEN 'differs'
           ELSE 'waiting'
       END AS state,
       p.bank_currency, p.bank_amount, p.transfer_status, p.transferred_at, p.trace_id, p.account_tail
FROM raw.amazon_payouts p,
LATERAL (
    SELECT coalesce(sum(e.amount), 0) AS total,
           CASE WHEN min(e.marketplace) = max(e.marketplace) THEN min(e.marketplace) END AS marketplace
    FROM raw.settlement_events e
    WHERE e.financial_event_group_id = p.group_id AND e.account = p.account
      AND coalesce(e.status, 'RELEASED') = 'RELEASED' AND NOT e.is_payout
      AND coalesce(e.currency = p.currency, true)
) held,
-- Amazon's amounts are JSON numbers, which can carry a binary fraction's error.
LATERAL (SELECT round(p.amount - coalesce(p.opening_balance, 0) - held.total, 2) AS amount) rest,
LATERAL (
    SELECT (p.started_at AT TIME ZONE 'UTC')::date AS first_day,
           (coalesce(p.ended_at, p.changed_at) AT TIME ZONE 'UTC')::date AS last_day
) span,
LATERAL (
    SELECT count(*) FILTER (WHERE d.day >= span.first_day) > span.last_day - span.first_day AS period_loaded,
           count(*) > span.last_day - span.first_day + 2 AS all_loaded,
           bool_and(d.final) AS final
    FROM sellerflow.payout_days d
    WHERE d.account = p.account AND d.group_id = p.group_id AND rest.amount <> 0
) days;
COMMENT ON VIEW analytics.payouts IS 'Each payout beside its transactions. It ties when amount = opening_balance + transactions_total.';
COMMENT ON COLUMN analytics.payouts.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN analytics.payouts.group_id IS 'Amazon''s id, which is financial_event_group_id in analytics.settlements_cash.';
COMMENT ON COLUMN analytics.payouts.marketplace IS 'The country code of its stored transactions; null if they name none, or several.';
COMMENT ON COLUMN analytics.payouts.date IS 'The UTC day on which the period closed; null while it is open.';
COMMENT ON COLUMN analytics.payouts.status IS 'Amazon''s word: Open or Closed.';
COMMENT ON COLUMN analytics.payouts.started_at IS 'When the period opened.';
COMMENT ON COLUMN analytics.payouts.ended_at IS 'When it closed; null while it is open.';
COMMENT ON COLUMN analytics.payouts.currency IS 'The store''s currency, that of every amount but bank_amount.';
COMMENT ON COLUMN analytics.payouts.opening_balance IS 'What the period before carried over.';
COMMENT ON COLUMN analytics.payouts.amount IS 'The payout, or the balance so far while the period is open. A negative one is charged or carried over.';
COMMENT ON COLUMN analytics.payouts.transactions_total IS 'The sum of its released transactions, without transfers to the bank; null if it does not tie and a day of its period is not loaded.';
COMMENT ON COLUMN analytics.payouts.difference IS 'amount - opening_balance - transactions_total, to the cent. It can still change while state is open or waiting.';
COMMENT ON COLUMN analytics.payouts.state IS 'open; ties; differs; waiting, while late transactions may explain the difference; or unchecked, when a day of its period or of the two days before is not loaded.';
COMMENT ON COLUMN analytics.payouts.bank_currency IS 'The currency of bank_amount.';
COMMENT ON COLUMN analytics.payouts.bank_amount IS 'The payout as Amazon converted it for the bank account; null if it was not converted.';
COMMENT ON COLUMN analytics.payouts.transfer_status IS 'Amazon''s word for the bank transfer, such as Succeeded.';
COMMENT ON COLUMN analytics.payouts.transferred_at IS 'When Amazon began the transfer or the charge.';
COMMENT ON COLUMN analytics.payouts.trace_id IS 'The id by which a bank finds the transfer.';
COMMENT ON COLUMN analytics.payouts.account_tail IS 'The last digits of the bank account or card.';

-- Amazon puts a backslash before a quotation mark in a transaction's SKU, and nowhere else.
UPDATE raw.settlement_items SET sku = replace(sku, E'\\"', '"') WHERE strpos(sku, E'\\"') > 0;

COMMENT ON COLUMN sellerflow.sources.retention_days IS 'Set once Amazon has said or shown that it keeps fewer days than are asked for.';

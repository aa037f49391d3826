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
       p.bank_currency, p.bank_amount, p.transfer_status, p.transferred_at, p.trace_id, p.account_tail,
       (SELECT currency FROM sellerflow.reporting) AS reporting_currency,
       (SELECT rate FROM sellerflow.reporting r, sellerflow.exchange_rate(p.currency, r.currency, span.last_day)) AS exchange_rate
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
COMMENT ON COLUMN analytics.payouts.reporting_currency IS 'The setting reporting_currency; null if it is not set.';
COMMENT ON COLUMN analytics.payouts.exchange_rate IS 'What amounts in currency are multiplied by to give reporting_currency, at the rate of date, or of the day on which an open period last changed. Null if that rate is not known.';

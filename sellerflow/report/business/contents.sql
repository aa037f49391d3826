-- name: stock
SELECT account, pool, sku, stock, fba_inbound, units_per_day, days_of_cover, ad_cost, currency, ad_cost_by_currency,
       CASE WHEN read_at < %(fresh_from)s THEN (read_at AT TIME ZONE %(zone)s)::date END AS old_since
FROM analytics.stock_cover, least(fba_stock_at, merchant_stock_at) read_at
WHERE (units_per_day > 0 OR ad_clicks > 0) AND account = ANY(%(accounts)s)
ORDER BY days_of_cover, units_per_day DESC NULLS LAST, sku, account, pool;

-- name: payouts
SELECT account, marketplace, date, currency, amount, difference, state, reporting_currency, exchange_rate,
       coalesce(transfer_status ILIKE 'failed', false) AS failed
FROM analytics.payouts
WHERE (date >= %(start)s OR state = 'open') AND amount IS NOT NULL AND currency IS NOT NULL
  AND account = ANY(%(accounts)s)
ORDER BY date DESC, currency, amount DESC;

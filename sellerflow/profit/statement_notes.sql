-- name: gaps
SELECT account, marketplace, day::date AS date, gaps.*
FROM unnest(%(accounts)s::text[], %(marketplaces)s::text[]) stores (account, marketplace),
     generate_series(%(start)s::timestamp, %(end)s::timestamp, '1 day') day,
     sellerflow.profit_gaps(account, marketplace, day::date) gaps
WHERE NOT gaps.complete

-- name: uncosted
-- A cost that is stored, and unknown to the view, is in a currency without a rate.
SELECT sku, sum(units)::bigint AS units, sum(sales * coalesce(exchange_rate, 1)) AS sales,
       coalesce(CASE WHEN exchange_rate IS NULL THEN currency ELSE reporting_currency END, '') AS currency,
       (SELECT cost.currency FROM sellerflow.unit_cost(account, marketplace, sku, date) cost) AS cost_currency
FROM analytics.profit_by_sku_daily
WHERE date BETWEEN %(start)s AND %(end)s AND cost_of_goods IS NULL
GROUP BY 1, 4, 5

-- name: untaxed_stores
-- Stores in which Amazon calculated no tax on any sale.
SELECT account, marketplace
FROM sellerflow.posted_sums
WHERE date BETWEEN %(start)s AND %(end)s AND kind = 'sale' AND sales > 0
GROUP BY account, marketplace
HAVING NOT bool_or(taxed)
ORDER BY account, marketplace

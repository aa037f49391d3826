-- name: gaps
-- The warehouse cannot know that an account advertises until its ads have been pulled once.
SELECT account, marketplace, day::date AS date, settlements_missing, settlements_not_final,
       ads_missing OR ads_never_pulled AS ads_missing, ads_not_final, ads_not_split
FROM unnest(%(accounts)s::text[], %(marketplaces)s::text[]) stores (account, marketplace),
     LATERAL (
         SELECT account = ANY (%(advertisers)s::text[]) AND account NOT IN (
             SELECT account FROM sellerflow.ad_discoveries UNION ALL SELECT account FROM sellerflow.ad_profiles
         ) AS ads_never_pulled
     ) ads,
     generate_series(%(start)s::timestamp, %(end)s::timestamp, '1 day') day,
     sellerflow.profit_gaps(account, marketplace, day::date) gaps
WHERE ads_never_pulled OR NOT gaps.complete

-- name: uncosted
-- A cost that is stored, and unknown to the view, is in a currency without a rate.
SELECT sku, sum(units)::bigint AS units, sum(sales * coalesce(exchange_rate, 1)) AS sales,
       coalesce(CASE WHEN exchange_rate IS NULL THEN currency ELSE reporting_currency END, '') AS currency,
       (SELECT cost.currency FROM sellerflow.unit_cost(account, marketplace, sku, date) cost) AS cost_currency
FROM analytics.profit_by_sku_daily
WHERE date BETWEEN %(start)s AND %(end)s AND cost_of_goods IS NULL
GROUP BY 1, 4, 5

-- name: untaxed_stores
-- Stores in which some sales have no tax, and Amazon calculated none that it left for the seller to pay.
SELECT account, marketplace
FROM sellerflow.posted_sums
WHERE date BETWEEN %(start)s AND %(end)s AND kind = 'sale' AND sales > 0
GROUP BY account, marketplace
HAVING NOT bool_and(taxed) AND NOT bool_or(sales_tax > 0 AND withheld_tax = 0)
ORDER BY account, marketplace

-- name: days_before_their_rate
-- Working days after the newest published rate, if any money or cost has to be converted. A weekend never gets its own.
SELECT date
FROM raw.ecb_exchange_rates rates, sellerflow.reporting
WHERE rates.currency = 'EUR' AND date BETWEEN %(start)s AND %(end)s AND extract(isodow FROM date) < 6
  AND rate_date < date AND rate_date = (SELECT max(rate_date) FROM raw.ecb_exchange_rates WHERE currency = 'EUR')
  AND EXISTS (
      SELECT currency FROM sellerflow.posted_sums WHERE date = rates.date AND currency <> reporting.currency
      UNION ALL SELECT currency FROM raw.seller_sku_costs WHERE currency <> reporting.currency
  )

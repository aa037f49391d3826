-- name: lines
-- Money without a rate keeps its own currency. The grouping set without a key gives each currency's total.
SELECT grouping(key) = 1 AS is_total, key, shown_in AS currency,
       sum(units)::bigint AS units, sum(units_refunded)::bigint AS units_refunded,
       sum(sales * rate) AS sales, sum(promotions * rate) AS promotions, sum(refunds * rate) AS refunds,
       sum(fees * rate) AS fees, sum(storage * rate) AS storage, sum(reimbursements * rate) AS reimbursements,
       sum(other * rate) AS other, sum(advertising * rate) AS advertising, sum(tax * rate) AS tax,
       CASE WHEN bool_and(cost_of_goods IS NOT NULL) OR bool_or(cost_of_goods IS NOT NULL AND units > 0)
            THEN sum(cost_of_goods * rate) END AS cost_of_goods,
       bool_or(cost_of_goods IS NULL) AS lacks_cost
FROM analytics.profit_by_sku_daily, LATERAL (
    SELECT coalesce(exchange_rate, 1) AS rate,
           coalesce(CASE WHEN exchange_rate IS NULL THEN currency ELSE reporting_currency END, '') AS shown_in,
           CASE %(by)s::text
               WHEN 'sku' THEN sku
               WHEN 'marketplace' THEN marketplace
               ELSE to_char(date_trunc(%(by)s, date::timestamp), 'YYYY-MM-DD')
           END AS key
) shown
WHERE date BETWEEN %(start)s AND %(end)s
GROUP BY GROUPING SETS ((shown_in), (shown_in, key))

-- name: has_sales
SELECT FROM sellerflow.posted_sums WHERE date BETWEEN %(start)s AND %(end)s AND sales <> 0 LIMIT 1

-- name: first_day
-- The first UTC day of settlements may hold only a part of a store's day.
SELECT coalesce((SELECT min(day) + 1 FROM sellerflow.settlement_days), (
    SELECT min(day) FROM sellerflow.coverage JOIN sellerflow.sources ON id = source_id WHERE kind = 'ads'
)) AS day

-- name: daily
-- Summed source by source, so that Postgres scans only one range of the primary key for each.
SELECT days.currency, days.date, coalesce(sum(days.cost), 0) AS cost, coalesce(sum(days.sales), 0) AS sales
FROM unnest(%(profiles)s::text[], %(products)s::text[]) AS source (profile_id, product),
LATERAL (
    SELECT currency, date, sum(cost) AS cost, sum(sales) AS sales
    FROM raw.ad_spend_daily
    WHERE profile_id = source.profile_id AND ad_product = source.product AND date BETWEEN %(start)s AND %(end)s
    GROUP BY currency, date
) days
GROUP BY 1, 2
ORDER BY 1, 2

-- name: not_loaded
SELECT e.profile_id, e.product, array_agg(wanted.day) AS days
FROM sellerflow.expected_ad_days e
JOIN unnest(%(days)s::date[]) AS wanted (day) ON wanted.day BETWEEN e.first_day AND e.last_day
WHERE NOT EXISTS (SELECT FROM sellerflow.coverage c WHERE c.source_id = e.source_id AND c.day = wanted.day)
GROUP BY e.profile_id, e.product

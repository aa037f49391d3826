-- name: daily
-- Summed source by source, so that only a stretch of the primary key is read.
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

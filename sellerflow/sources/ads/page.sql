-- name: no_spend
-- The LIMIT forces one lookup in the primary key for each day, whatever the table's statistics say.
SELECT c.source_id, array_agg(c.day) AS days
FROM sellerflow.sources s
JOIN sellerflow.coverage c ON c.source_id = s.id AND c.day BETWEEN %(start)s AND %(end)s
LEFT JOIN LATERAL (
    SELECT true AS found FROM raw.ad_spend_daily
    WHERE profile_id = s.owner AND ad_product = s.product AND date = c.day AND cost <> 0
    LIMIT 1
) spend ON true
WHERE s.id = ANY (%(ids)s::integer[]) AND spend.found IS NULL
GROUP BY c.source_id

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

-- name: queue_times
SELECT account, requested_at::date AS day, count(queue_time) AS finished,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY queue_time) AS median, max(queue_time) AS longest,
       count(*) FILTER (
           WHERE queue_time IS NULL AND report_id IS NOT NULL
             AND (outcome = 'stuck' OR (closed_at IS NULL AND requested_at <= %(overdue)s))
       ) AS unfinished
FROM sellerflow.report_requests
WHERE api IN ('v3', 'v1') AND (closed_at IS NULL OR closed_at >= %(since)s) AND requested_at >= %(since)s
GROUP BY 1, 2

-- name: queue_times
-- An open report's wait counts only up to when it was last seen in the queue, since it may have finished by now.
SELECT account, max(queue_time) AS finished,
       max(CASE
           WHEN outcome = 'stuck' THEN closed_at
           WHEN closed_at IS NULL AND queue_time IS NULL AND purpose = 'load' AND seen_queued_at > %(since)s THEN seen_queued_at
       END - requested_at) AS unfinished
FROM sellerflow.report_requests
WHERE api IN ('v3', 'v1') AND (closed_at IS NULL OR closed_at > %(since)s)
GROUP BY account
ORDER BY account

-- name: recent_spend
SELECT s.owner, s.product, c.day, c.requested_at, coalesce(spend.cost, 0) AS cost, coalesce(spend.clicks, 0) AS clicks
FROM sellerflow.sources s
JOIN sellerflow.coverage c ON c.source_id = s.id AND c.day >= %(start)s AND c.origin <> 'import',
LATERAL (
    SELECT sum(cost) AS cost, sum(clicks) AS clicks FROM raw.ad_spend_daily
    WHERE profile_id = s.owner AND ad_product = s.product AND date = c.day
) spend
WHERE s.kind = 'ads' AND s.report = 'campaigns'

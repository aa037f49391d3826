-- name: queue_times
-- An open report counts up to the last time that somebody saw it waiting: it may have finished unwatched since.
SELECT r.account, max(r.queue_time) AS finished,
       max(CASE
           WHEN r.outcome = 'stuck' THEN r.closed_at
           WHEN r.closed_at IS NULL AND r.queue_time IS NULL THEN (
               SELECT max(s.last_error_at) FROM sellerflow.sources s
               WHERE s.id = ANY (r.source_ids) AND s.last_error = %(still_queued)s AND s.last_error_at > %(since)s
           )
       END - r.requested_at) AS unfinished
FROM sellerflow.report_requests r
WHERE r.api IN ('v3', 'v1') AND (r.closed_at IS NULL OR r.closed_at > %(since)s)
GROUP BY r.account
ORDER BY r.account

-- name: recent_spend
SELECT s.owner, s.product, c.day, c.requested_at, coalesce(spend.cost, 0) AS cost, coalesce(spend.clicks, 0) AS clicks
FROM sellerflow.sources s
JOIN sellerflow.coverage c ON c.source_id = s.id AND c.day >= %(start)s AND c.origin <> 'import',
LATERAL (
    SELECT sum(cost) AS cost, sum(clicks) AS clicks FROM raw.ad_spend_daily
    WHERE profile_id = s.owner AND ad_product = s.product AND date = c.day
) spend
WHERE s.kind = 'ads' AND s.report = 'campaigns'

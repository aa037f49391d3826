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

-- name: totals
SELECT coalesce(sum(cost), 0) AS cost, coalesce(sum(sales), 0) AS sales
FROM staged
WHERE source_id = %(id)s AND date BETWEEN %(start)s AND %(end)s

-- name: expire
UPDATE sellerflow.report_requests SET outcome = 'superseded', closed_at = %(now)s
WHERE closed_at IS NULL AND api IN ('v3', 'v1') AND purpose = 'compare' AND requested_at < %(before)s

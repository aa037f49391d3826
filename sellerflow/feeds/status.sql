-- name: rejected
SELECT kind, marketplace, count(*) AS changes
FROM sellerflow.feed_items
WHERE account = %(account)s AND stopped = 'rejected'
GROUP BY 1, 2

-- name: submissions
SELECT
    kind, CASE WHEN kind = 'inventory' THEN '' ELSE marketplace END AS marketplace,
    coalesce(sum(messages) FILTER (WHERE finished_at IS NULL), 0) AS in_flight,
    min(waiting_since) FILTER (WHERE finished_at IS NULL) AS since,
    max(finished_at) FILTER (WHERE accepted > 0) AS last_accepted,
    (array_agg(detail ORDER BY id DESC) FILTER (WHERE finished_at IS NOT NULL))[1] AS last_error
FROM sellerflow.feed_submissions
WHERE account = %(account)s
GROUP BY 1, 2

-- name: deferrals
SELECT kind, marketplace, count(*) AS times, (array_agg(cause ORDER BY deferred_at DESC))[1] AS cause
FROM sellerflow.feed_deferrals
WHERE account = %(account)s AND deferred_at > %(since)s
GROUP BY 1, 2

-- name: superseded
SELECT kind, key AS marketplace, sum(value::bigint)::bigint AS changes
FROM sellerflow.feed_loads, jsonb_each(superseded)
WHERE account = %(account)s AND loaded_at > %(since)s
GROUP BY 1, 2

-- name: quota
SELECT
    count(*) FILTER (WHERE submitted_at > %(window_start)s) AS quota_used,
    count(*) AS feeds_last_day,
    (SELECT not_before FROM sellerflow.feed_senders WHERE account = %(account)s AND not_before > %(now)s) AS not_before,
    coalesce((SELECT error FROM sellerflow.feed_senders WHERE account = %(account)s), '') AS last_error
FROM sellerflow.feed_submissions
WHERE account = %(account)s AND route = 'feed' AND state <> 'unsent' AND submitted_at > %(since)s

-- name: holds
SELECT kind, marketplace, sku, held AS reason, held_at AS since
FROM sellerflow.feed_items
WHERE account = %(account)s AND pending AND held IS NOT NULL
ORDER BY held_at, sku, marketplace
LIMIT %(most)s

-- name: issues
SELECT kind, marketplace, sku, severity, code, message, seen_at
FROM sellerflow.feed_issues
JOIN sellerflow.feed_items USING (account, kind, marketplace, sku)
WHERE account = %(account)s
ORDER BY severity <> 'ERROR', seen_at DESC, sku, marketplace
LIMIT %(most)s

-- name: loads
-- A configured source is judged by its own loads, so that a file enqueued by hand does not cover for it.
SELECT kinds.kind, kinds.kind = ANY (%(sources)s::text[]) AS configured, s.watched_since, coalesce(s.error, '') AS error,
    latest.loaded_at, latest.newest_as_of
FROM unnest('{inventory,price,listing}'::text[]) AS kinds (kind)
LEFT JOIN sellerflow.feed_sources s ON s.account = %(account)s AND s.kind = kinds.kind
LEFT JOIN LATERAL (
    SELECT loaded_at, newest_as_of
    FROM sellerflow.feed_loads l
    WHERE l.account = %(account)s AND l.kind = kinds.kind AND (from_source OR l.kind <> ALL (%(sources)s::text[]))
    ORDER BY loaded_at DESC, id DESC
    LIMIT 1
) latest ON true
WHERE kinds.kind = ANY (%(sources)s::text[]) OR latest.loaded_at IS NOT NULL

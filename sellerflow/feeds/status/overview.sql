-- name: rejected
WITH rejected AS (
    SELECT kind, marketplace, sku, stopped, rejected_at,
        coalesce(
            wanted -> 'quantity' = '0' AND known -> 'quantity' IS DISTINCT FROM '0' AND NOT fba
                AND finding IS DISTINCT FROM 'unknown' AND (live = 0 AND live_at >= answered_at) IS NOT TRUE,
            false
        ) AS sellout
    FROM sellerflow.feed_items
    -- Include rejected rows that are being resent, because a rejected zero is still on sale meanwhile.
    WHERE account = %(account)s AND rejected_at IS NOT NULL
        AND (stopped = 'rejected' OR (resend AND (pending OR submission_id IS NOT NULL)))
), counted AS (
    SELECT kind, marketplace, count(*) FILTER (WHERE stopped IS NOT NULL OR sellout) AS changes,
        count(*) FILTER (WHERE sellout) AS sellouts,
        max(rejected_at) AS rejected_at, (array_agg(sku ORDER BY sellout DESC, rejected_at DESC, sku))[1] AS sku
    FROM rejected
    GROUP BY 1, 2
)
SELECT c.kind, c.marketplace, c.changes AS rejected, c.sellouts AS rejected_sellouts, c.rejected_at, concat_ws(': ', c.sku, (
    SELECT min(concat_ws(' ', nullif(s.code, ''), s.message))
    FROM sellerflow.feed_issues s
    WHERE (s.account, s.kind, s.marketplace, s.sku, s.severity) = (%(account)s, c.kind, c.marketplace, c.sku, 'ERROR')
)) AS rejected_example
FROM counted c

-- name: refused
SELECT kind, marketplace, count(*) AS refused, max(refused_at) AS refused_at, (array_agg(
    format('%%s: %%s (%%s)', sku, array_to_string(ARRAY(SELECT jsonb_object_keys(refused)), ', '), refusal)
    ORDER BY refused_at DESC, sku
))[1] AS refused_example
FROM sellerflow.feed_items
WHERE account = %(account)s AND refused IS NOT NULL
GROUP BY 1, 2

-- name: submissions
SELECT
    kind, CASE WHEN kind = 'inventory' THEN '' ELSE marketplace END AS marketplace,
    coalesce(sum(messages) FILTER (WHERE finished_at IS NULL), 0) AS in_flight,
    coalesce(array_agg(feed_id ORDER BY id) FILTER (WHERE finished_at IS NULL AND feed_id IS NOT NULL), '{}') AS feed_ids,
    min(waiting_since) FILTER (WHERE finished_at IS NULL) AS waiting_since,
    max(finished_at) FILTER (WHERE accepted > 0) AS last_accepted,
    coalesce((array_agg(detail ORDER BY id DESC) FILTER (WHERE finished_at IS NOT NULL))[1], '') AS last_error
FROM sellerflow.feed_submissions
WHERE account = %(account)s
GROUP BY 1, 2

-- name: deferrals
SELECT kind, marketplace, count(*) AS deferrals, (array_agg(cause ORDER BY deferred_at DESC))[1] AS last_deferral
FROM sellerflow.feed_deferrals
WHERE account = %(account)s AND deferred_at > %(since)s
GROUP BY 1, 2

-- name: superseded
SELECT kind, key AS marketplace, sum(value::bigint)::bigint AS superseded
FROM sellerflow.feed_loads, jsonb_each(superseded)
WHERE account = %(account)s AND loaded_at > %(since)s
GROUP BY 1, 2

-- name: quota
SELECT
    count(*) FILTER (WHERE submitted_at > %(window_start)s) AS quota_used,
    count(*) AS feeds_last_day,
    (SELECT not_before FROM sellerflow.feed_senders WHERE account = %(account)s AND not_before > %(now)s) AS not_before,
    coalesce((SELECT error FROM sellerflow.feed_senders WHERE account = %(account)s), '') AS last_error,
    (SELECT paused_at FROM sellerflow.feed_pauses WHERE account = %(account)s) AS paused_at,
    (SELECT restored_at FROM sellerflow.feed_accounts WHERE account = %(account)s) AS restored_at,
    coalesce((SELECT dropped FROM sellerflow.feed_accounts WHERE account = %(account)s AND dropped_at > %(since)s), '') AS dropped
FROM sellerflow.feed_submissions
WHERE account = %(account)s AND route = 'feed' AND state <> 'unsent' AND submitted_at > %(since)s

-- name: issues
SELECT *
FROM (
    SELECT kind, marketplace, sku, severity, code, message, seen_at
    FROM sellerflow.feed_issues
    JOIN sellerflow.feed_items USING (account, kind, marketplace, sku)
    WHERE account = %(account)s
    UNION ALL
    SELECT kind, marketplace, sku, 'ERROR', '', format(
        '%%s is left out, because Amazon refused it: %%s',
        (SELECT string_agg(key || ' ' || coalesce(value, 'cleared'), ', ') FROM jsonb_each_text(refused)), refusal
    ), refused_at
    FROM sellerflow.feed_items
    WHERE account = %(account)s AND refused IS NOT NULL
) issues
WHERE marketplace = ANY (%(marketplaces)s::text[] || ''::text)
ORDER BY severity <> 'ERROR', seen_at DESC, sku, marketplace
LIMIT %(limit)s

-- name: loads
-- For a configured source, only its own loads count, so that a file enqueued by hand cannot hide its failure.
SELECT kinds.kind, kinds.kind = ANY (%(sources)s::text[]) AS configured, s.watched_since, coalesce(s.error, '') AS error,
    latest.loaded_at, latest.newest_as_of, latest.future_time
FROM unnest('{inventory,price,listing}'::text[]) AS kinds (kind)
LEFT JOIN sellerflow.feed_sources s ON s.account = %(account)s AND s.kind = kinds.kind
LEFT JOIN LATERAL (
    SELECT loaded_at, newest_as_of, future_time
    FROM sellerflow.feed_loads l
    WHERE l.account = %(account)s AND l.kind = kinds.kind AND l.undoes IS NULL
        AND (from_source OR l.kind <> ALL (%(sources)s::text[]))
    ORDER BY loaded_at DESC, id DESC
    LIMIT 1
) latest ON true
WHERE kinds.kind = ANY (%(sources)s::text[]) OR latest.loaded_at IS NOT NULL

-- name: report_requests
DELETE FROM sellerflow.report_requests WHERE closed_at < %(history_from)s

-- name: feeds
-- The newest load and the newest accepted submission of each kind stay, because status shows them.
-- Loads are kept longer than feed_history, because its rows refer to them.
WITH deferrals AS (
    DELETE FROM sellerflow.feed_deferrals WHERE deferred_at < %(feeds_from)s
), loads AS (
    DELETE FROM sellerflow.feed_loads
    WHERE loaded_at < %(history_from)s
        AND id NOT IN (SELECT max(id) FROM sellerflow.feed_loads GROUP BY account, kind, from_source)
), history AS (
    DELETE FROM sellerflow.feed_history WHERE sent_at < %(values_from)s
), issues AS (
    DELETE FROM sellerflow.feed_issues s
    WHERE seen_at < %(feeds_from)s AND NOT EXISTS (
        SELECT FROM sellerflow.feed_items i
        WHERE (i.account, i.kind, i.marketplace, i.sku) = (s.account, s.kind, s.marketplace, s.sku)
    )
)
DELETE FROM sellerflow.feed_submissions
WHERE finished_at < %(feeds_from)s
    AND id NOT IN (SELECT max(id) FROM sellerflow.feed_submissions WHERE accepted > 0 GROUP BY account, kind, marketplace)

-- name: alerts
WITH gone AS (
    DELETE FROM sellerflow.alert_channels
    WHERE fingerprint <> ALL (%(channels)s::text[])
        AND greatest(first_seen_at, last_delivered_at, failing_since) < %(history_from)s
    RETURNING fingerprint
)
DELETE FROM sellerflow.alerts WHERE channel IN (SELECT fingerprint FROM gone)

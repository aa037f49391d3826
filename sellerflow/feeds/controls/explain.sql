-- name: rows
-- The view's own reason uses the last run's settings and the database's clock. `blocked_by` uses this command's.
SELECT
    i.kind, i.marketplace, i.via, i.pending, i.blocked_by, v.wanted, v.wanted_from, v.wanted_at, v.accepted, v.in_flight,
    v.feed_id, v.live, v.live_at, v.waiting_since, v.held_because, v.refused, v.amazon_says
FROM items i
JOIN analytics.listings v ON (v.account, v.kind, coalesce(v.marketplace, '')) = (i.account, i.kind, i.marketplace)
WHERE i.sku = %(sku)s AND v.sku = %(sku)s
ORDER BY i.kind = 'listing', i.marketplace

-- name: history
SELECT h.sent_at, h.kind, h.marketplace, h.sent, h.before, h.released, h.outcome, l.origin, l.loaded_at,
    count(*) OVER () AS total
FROM sellerflow.feed_history h
LEFT JOIN sellerflow.feed_loads l ON l.id = h.load_id
WHERE h.account = %(account)s AND h.sku = %(sku)s
ORDER BY h.submission_id DESC
LIMIT %(limit)s

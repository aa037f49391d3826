-- name: register
INSERT INTO sellerflow.sources AS s (kind, owner, product, report, first_seen_at, tracked_from)
SELECT %(kind)s, new.owner, new.product, new.report, %(now)s, new.day
FROM unnest(%(owners)s::text[], %(products)s::text[], %(reports)s::text[], %(days)s::date[])
    AS new (owner, product, report, day)
WHERE NOT EXISTS (
    SELECT FROM sellerflow.sources known
    WHERE (known.kind, known.owner, known.product, known.report) = (%(kind)s, new.owner, new.product, new.report)
      AND known.tracked_from <= new.day
)
ON CONFLICT (kind, owner, product, report) DO UPDATE SET tracked_from = least(s.tracked_from, excluded.tracked_from)

-- name: read
-- Most sources have no gap, so their first and last day give the range without the slower range_agg.
SELECT s.id AS source_id, s.owner, s.product, s.report, s.first_seen_at, s.tracked_from, s.lost_reported_through,
       s.last_good_at, s.doubted_from, s.retention_days, s.last_error_at, s.refused_at,
       CASE WHEN s.last_error_at >= coalesce(s.last_good_at, '-infinity') THEN s.last_error ELSE '' END AS last_error,
       CASE
           WHEN span.days = 0 THEN datemultirange()
           WHEN span.days = span.newest - span.oldest + 1 THEN datemultirange(daterange(span.oldest, span.newest + 1))
           ELSE (SELECT range_agg(daterange(c.day, c.day + 1)) FROM sellerflow.coverage c WHERE c.source_id = s.id)
       END AS covered
FROM sellerflow.sources s,
LATERAL (
    SELECT count(*) AS days, min(c.day) AS oldest, max(c.day) AS newest
    FROM sellerflow.coverage c
    WHERE c.source_id = s.id
) span
WHERE s.kind = %(kind)s

-- name: claim
INSERT INTO sellerflow.coverage AS c (source_id, day, requested_at, origin)
SELECT %(source_id)s, unnest(%(days)s::date[]), %(requested_at)s, %(origin)s
ON CONFLICT (source_id, day) DO UPDATE SET requested_at = excluded.requested_at, origin = excluded.origin
WHERE c.requested_at <= excluded.requested_at
RETURNING day

-- name: read_since
SELECT day FROM sellerflow.coverage
WHERE source_id = %(source_id)s AND day BETWEEN %(start)s AND %(end)s AND requested_at >= %(since)s

-- name: good_pull
UPDATE sellerflow.sources SET last_good_at = greatest(last_good_at, %(requested_at)s) WHERE id = %(source_id)s

-- name: error
UPDATE sellerflow.sources SET last_error = %(error)s, last_error_at = %(now)s WHERE id = %(source_id)s

-- name: retention
UPDATE sellerflow.sources SET retention_days = %(days)s WHERE id = %(source_id)s

-- name: lost_reported
UPDATE sellerflow.sources SET lost_reported_through = greatest(lost_reported_through, %(through)s)
WHERE id = %(source_id)s

-- name: request_times
SELECT c.source_id, c.day, c.requested_at
FROM sellerflow.coverage c
JOIN sellerflow.sources s ON s.id = c.source_id
WHERE s.kind = %(kind)s AND c.requested_at < c.day + %(age)s::integer + 2

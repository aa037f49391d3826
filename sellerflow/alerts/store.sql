-- name: problems
SELECT * FROM sellerflow.problems ORDER BY name

-- name: store_problem
INSERT INTO sellerflow.problems (name, verdict, first_seen_at, opened_at)
VALUES (%(name)s, %(verdict)s, %(first_seen_at)s, %(opened_at)s)
ON CONFLICT (name) DO UPDATE SET verdict = excluded.verdict, opened_at = excluded.opened_at

-- name: delete_other_problems
DELETE FROM sellerflow.problems WHERE name <> ALL (%(names)s::text[])

-- name: alerts
SELECT name, occasion AS dedup_key, verdict, told_at AS sent_at
FROM sellerflow.alerts WHERE channel = %(channel)s ORDER BY name, occasion

-- name: store_alerts
INSERT INTO sellerflow.alerts AS a (channel, name, occasion, verdict, told_at)
SELECT %(channel)s, new.name, new.occasion, new.verdict, %(sent_at)s::timestamptz
FROM unnest(%(names)s::text[], %(dedup_keys)s::text[], %(verdicts)s::text[]) AS new (name, occasion, verdict)
ON CONFLICT (channel, name, occasion) DO UPDATE
SET verdict = excluded.verdict, told_at = coalesce(excluded.told_at, a.told_at)

-- name: delete_alerts
DELETE FROM sellerflow.alerts
WHERE channel = %(channel)s AND (name, occasion) IN (SELECT * FROM unnest(%(names)s::text[], %(dedup_keys)s::text[]))

-- name: last_snapshot
-- An undo counts as the snapshot that it took back, so that a second undo does not go further back. A snapshot that was
-- held counts from the time of its release.
SELECT l.id, l.origin, l.loaded_at, l.from_source, (SELECT max(changed_in) FROM selected) AS last_load
FROM sellerflow.feed_loads l
WHERE l.id IN (
    SELECT coalesce(undoes, id)
    FROM sellerflow.feed_loads
    WHERE id IN (
        SELECT changed_in FROM selected
        UNION
        SELECT h.load_id FROM sellerflow.feed_history h JOIN selected USING (account, kind, marketplace, sku)
    )
)
ORDER BY greatest(l.loaded_at, l.released_at) DESC, l.released_at DESC NULLS LAST, l.id DESC
LIMIT 1

-- name: targets
, earlier AS (
    SELECT
        s.account, s.kind, s.marketplace, s.sku, s.wanted, coalesce(s.refused, '{}') AS refused,
        coalesce(h.replaced, sellerflow.feed_on_amazon(s.item)) || coalesce(h.accepted, '{}') AS offer,
        -- A field that was never sent needs no undoing. One that was sent is cleared if it had no value before.
        coalesce(h.latest, '{}') || s.known || coalesce(s.sending, '{}') AS ever_sent
    FROM selected s,
        LATERAL (
            SELECT
                (array_agg(before ORDER BY submission_id) FILTER (WHERE later))[1] AS replaced,
                (array_agg(sent ORDER BY submission_id DESC) FILTER (WHERE NOT later AND outcome IS DISTINCT FROM 'unknown'))[1] AS accepted,
                (array_agg(sent ORDER BY submission_id DESC))[1] AS latest,
                bool_or(load_id = %(load_id)s) AS sent_from_it
            FROM (
                SELECT *, coalesce(sent_at > %(to)s::timestamptz, load_id >= %(load_id)s, false) AS later
                FROM sellerflow.feed_history
                WHERE (account, kind, marketplace, sku) = (s.account, s.kind, s.marketplace, s.sku)
            ) history
        ) h
    WHERE %(to)s::timestamptz IS NOT NULL OR s.changed_in = %(load_id)s
        OR (h.sent_from_it AND s.changed_in NOT IN (SELECT id FROM sellerflow.feed_loads WHERE undoes IS NOT NULL))
), targets AS (
    SELECT e.*, t.target, CASE
        WHEN e.kind = 'inventory' THEN coalesce(t.target -> 'quantity' < e.wanted -> 'quantity' AND t.target -> 'quantity' <> 'null', false)
        ELSE t.target -> 'price' IS DISTINCT FROM 'null'
    END AS possible
    FROM earlier e,
        LATERAL (
            SELECT CASE
                WHEN e.kind = 'inventory' THEN e.wanted || jsonb_build_object('quantity', e.offer -> 'quantity')
                ELSE (SELECT coalesce(jsonb_object_agg(key, e.offer -> key), '{}') FROM jsonb_object_keys(e.ever_sent) AS key)
            END AS target
        ) t
    WHERE t.target <> e.wanted OR (e.kind = 'price' AND e.refused <> '{}')
)

-- name: show
SELECT *
FROM (
    SELECT marketplace, sku, possible, (refused || wanted)::text AS before, target::text AS after,
        count(*) OVER (PARTITION BY possible) AS total,
        row_number() OVER (PARTITION BY possible ORDER BY sku, marketplace) AS number
    FROM targets
) numbered
WHERE number <= %(limit)s
ORDER BY number

-- name: undo
-- An earlier quantity gets an unknown age, so it is sent only after a reading shows that Amazon's is not lower.
, load AS (
    INSERT INTO sellerflow.feed_loads (account, kind, from_source, origin, loaded_at, undoes)
    VALUES (%(account)s, %(kind)s, false, 'an undo', %(now)s, %(load_id)s)
    RETURNING id
), undone AS (
    UPDATE sellerflow.feed_items i
    SET wanted = t.target, as_of = greatest(i.as_of, %(now)s), undone_at = %(now)s, stamps = NULL, revision = i.revision + 1,
        earliest = CASE WHEN i.kind = 'inventory' THEN %(long_ago)s END,
        load_id = load.id, changed_in = load.id, since = CASE WHEN i.pending THEN i.since ELSE %(now)s END,
        known = CASE WHEN i.restored THEN '{}' ELSE i.known END,
        released = true, restored = false, held = NULL, held_at = NULL, stopped = NULL, failures = 0,
        refused = NULL, refusal = NULL, refused_at = NULL
    FROM targets t, load
    WHERE (i.account, i.kind, i.marketplace, i.sku) = (t.account, t.kind, t.marketplace, t.sku) AND t.possible
    RETURNING 1
)
SELECT count(*) AS changes FROM undone

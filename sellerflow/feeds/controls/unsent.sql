-- name: releasable
-- A restored row with nothing to send stays unconfirmed, since Amazon may no longer have the values that it accepted.
, releasable AS (
    SELECT account, kind, marketplace, sku, CASE WHEN held IS NOT NULL THEN changed_in END AS held_in
    FROM selected
    WHERE (pending AND restored AND held IS NULL AND NOT unlisted) OR (
        ((pending AND held IS NOT NULL) OR stopped = 'failed' OR (%(rejected)s AND (stopped = 'rejected' OR refused IS NOT NULL)))
        -- A release with no filter that confirms restored rows does not also release the held ones.
        AND NOT (
            num_nonnulls(%(kind)s::text, %(marketplace)s::text, %(skus)s::text[]) = 0
            AND EXISTS (SELECT FROM selected WHERE pending AND restored AND held IS NULL AND NOT unlisted)
        )
    )
)

-- name: skus
SELECT DISTINCT sku FROM releasable

-- name: release
, loads AS (
    UPDATE sellerflow.feed_loads SET released_at = %(now)s WHERE id IN (SELECT held_in FROM releasable)
), requeued AS (
    UPDATE sellerflow.feed_senders SET requeued = requeued + 1 WHERE account = %(account)s
), released AS (
    UPDATE sellerflow.feed_items i
    SET released = released OR held IS NOT NULL, held = NULL, held_at = NULL, restored = false, failures = 0,
        stopped = NULL, known = CASE WHEN restored AND i.kind <> 'listing' THEN '{}' ELSE known END,
        since = CASE WHEN pending AND NOT restored THEN since ELSE %(now)s END,
        wanted = CASE WHEN %(rejected)s AND refused IS NOT NULL THEN wanted || refused ELSE wanted END,
        revision = revision + (%(rejected)s AND refused IS NOT NULL)::integer,
        refused = CASE WHEN NOT %(rejected)s THEN refused END,
        refusal = CASE WHEN NOT %(rejected)s THEN refusal END
    FROM releasable r
    WHERE (i.account, i.kind, i.marketplace, i.sku) = (r.account, r.kind, r.marketplace, r.sku)
    RETURNING i.kind
)
SELECT count(*) AS changes, bool_or(kind = 'inventory') AS any_stock FROM released

-- name: unsent
, unsent AS (
    SELECT *, coalesce(sending, sellerflow.feed_certain(known)) AS last_sent
    FROM selected
    WHERE pending OR stopped IS NOT NULL OR refused IS NOT NULL
)

-- name: show_unsent
SELECT marketplace, sku, (coalesce(refused, '{}') || wanted)::text AS after, coalesce(sending, sellerflow.feed_on_amazon(item))::text AS before,
    count(*) OVER () AS total, (SELECT max(changed_in) FROM selected) AS last_load,
    count(*) FILTER (WHERE wanted -> 'quantity' = '0' AND last_sent -> 'quantity' IS DISTINCT FROM '0' AND NOT unlisted) OVER () AS sellouts
FROM unsent
ORDER BY sku, marketplace
LIMIT %(limit)s

-- name: discard
-- The row gets back its earlier as_of too, so that an old quantity never passes for a fresh one.
, deleted AS (
    DELETE FROM sellerflow.feed_items i
    USING unsent u
    WHERE (i.account, i.kind, i.marketplace, i.sku) = (u.account, u.kind, u.marketplace, u.sku)
        AND u.sent_at IS NULL AND u.sending IS NULL
), reverted AS (
    UPDATE sellerflow.feed_items i
    SET wanted = u.last_sent, known = CASE WHEN u.sending IS NULL THEN u.last_sent ELSE u.known END, revision = u.revision + 1,
        as_of = coalesce(
            u.sending_as_of, u.known_as_of,
            sellerflow.feed_as_of(u.item, (SELECT prices_as_of FROM sellerflow.feed_accounts WHERE account = %(account)s))
        ),
        repeated = false, stamps = NULL, resend = false,
        held = NULL, held_at = NULL, released = false, stopped = NULL, failures = 0, rejected_at = NULL,
        refused = NULL, refusal = NULL, refused_at = NULL,
        changed_in = (
            SELECT h.load_id FROM sellerflow.feed_history h
            WHERE (h.account, h.kind, h.marketplace, h.sku) = (u.account, u.kind, u.marketplace, u.sku)
            ORDER BY h.submission_id DESC
            LIMIT 1
        )
    FROM unsent u
    WHERE (i.account, i.kind, i.marketplace, i.sku) = (u.account, u.kind, u.marketplace, u.sku)
        AND (u.sent_at IS NOT NULL OR u.sending IS NOT NULL)
)
SELECT count(*) AS changes FROM unsent

-- name: forget
DELETE FROM sellerflow.feed_items i
USING selected s
WHERE (i.account, i.kind, i.marketplace, i.sku) = (s.account, s.kind, s.marketplace, s.sku)
RETURNING i.sku, i.sending IS NOT NULL AS in_flight, i.pending AND NOT i.unlisted AND i.wanted -> 'quantity' = '0' AS sellout

-- name: price
-- `checked` tests each pending price against its own bounds, its reference price and the last week's prices. It also
-- marks large moves, and `moves` counts those in each marketplace. If there are too many, all of them are held.
-- `below_floor` comes from `price_floor.sql`.
WITH checked AS MATERIALIZED (
    SELECT
        i.marketplace, i.sku, i.load_id, i.held AS old_hold, i.held_at IS NOT NULL AND i.held_among IS NOT NULL AS was_mass,
        CASE WHEN %(has_costs)s THEN i.below_floor END AS below_floor,
        CASE
            WHEN i.released THEN NULL
            WHEN low > high THEN format('its minimum %%s is above its maximum %%s', low, high)
            WHEN price < low THEN format('price %%s is below its minimum %%s', price, low)
            WHEN price > high THEN format('price %%s is above its maximum %%s', price, high)
            WHEN sale < low THEN format('sale price %%s is below its minimum %%s', sale, low)
            WHEN sale > high THEN format('sale price %%s is above its maximum %%s', sale, high)
            -- A price passes if it is near either the accepted price or the one in flight.
            WHEN (price >= reference * %(hold_price_factor)s OR price * %(hold_price_factor)s <= reference)
                AND (price < in_flight * %(hold_price_factor)s AND price * %(hold_price_factor)s > in_flight) IS NOT TRUE
                THEN format('price would go from %%s to %%s', reference, price)
            WHEN (sale >= reference * %(hold_price_factor)s OR sale * %(hold_price_factor)s <= reference)
                AND (sale < last_sale * %(hold_price_factor)s AND sale * %(hold_price_factor)s > last_sale) IS NOT TRUE
                THEN format('sale price %%s is far from the price of %%s', sale, reference)
            WHEN price <> reference OR sale IS NOT NULL THEN (
                SELECT CASE
                    WHEN price <> reference AND price * %(hold_price_factor)s <= max(seen.earlier)
                        THEN format('price would go from %%s to %%s within a week', max(seen.earlier), price)
                    WHEN price <> reference AND price >= min(seen.earlier) * %(hold_price_factor)s
                        THEN format('price would go from %%s to %%s within a week', min(seen.earlier), price)
                    WHEN sale * %(hold_price_factor)s <= max(seen.paid)
                        THEN format('buyers would go from paying %%s to %%s within a week', max(seen.paid), sale)
                END
                FROM (
                    -- Ignore the history before the last price that a person released.
                    SELECT h.*, max(h.submission_id) FILTER (WHERE h.released) OVER () AS last_released
                    FROM sellerflow.feed_history h
                    WHERE (h.account, h.kind, h.marketplace, h.sku) = (i.account, i.kind, i.marketplace, i.sku)
                        AND h.sent_at > %(now)s - interval '7 days'
                ) week,
                    LATERAL (VALUES (week.sent), (CASE WHEN NOT week.released THEN week.before END)) offers (offer),
                    LATERAL (
                        SELECT (offer ->> 'price')::numeric AS earlier,
                            coalesce(offer ->> 'sale_price', offer ->> 'price')::numeric AS paid
                    ) seen
                WHERE week.submission_id >= coalesce(week.last_released, 0)
            )
        END AS held,
        CASE
            WHEN i.released THEN NULL
            WHEN abs(price - reference) >= reference * %(hold_moved_by)s
                AND (abs(price - in_flight) < in_flight * %(hold_moved_by)s) IS NOT TRUE
                THEN format('price would go from %%s to %%s', reference, price)
            WHEN abs(sale - paid) >= paid * %(hold_moved_by)s THEN format('buyers would go from paying %%s to %%s', paid, sale)
        END AS move
    FROM sellerflow.feed_items i,
        LATERAL (
            SELECT nullif(sellerflow.feed_without_ended_sale(coalesce(sending, known), %(now)s) -> 'sale_price', 'false') AS submitted_sale,
                sellerflow.feed_without_ended_sale(shown, %(now)s) -> 'sale_price' AS shown_sale
        ) s,
        LATERAL (
            SELECT
                (wanted ->> 'price')::numeric AS price,
                -- The seller's own bounds apply even if Amazon refused them.
                coalesce(wanted ->> 'min_price', refused ->> 'min_price')::numeric AS low,
                coalesce(wanted ->> 'max_price', refused ->> 'max_price')::numeric AS high,
                CASE WHEN NOT sellerflow.feed_sale_ended(wanted, %(now)s) THEN
                    (nullif(wanted -> 'sale_price', submitted_sale) #>> '{}')::numeric
                END AS sale,
                (submitted_sale #>> '{}')::numeric AS last_sale,
                (sending ->> 'price')::numeric AS in_flight,
                coalesce(baseline, (sending ->> 'price')::numeric) AS reference,
                coalesce((coalesce(submitted_sale, shown_sale) #>> '{}')::numeric, baseline) AS paid
            OFFSET 0
        ) p
    WHERE i.account = %(account)s AND i.kind = 'price' AND i.pending AND NOT i.unlisted
        AND (%(marketplace)s::text IS NULL OR i.marketplace = %(marketplace)s)
        AND (baseline IS NOT NULL OR sending IS NOT NULL OR refused IS NOT NULL OR wanted ?| '{min_price,max_price}'
            OR i.below_floor IS NOT NULL OR i.held IS NOT NULL)
        -- The daily resend of an accepted price, with no bounds, can break no rule.
        AND (resend AND wanted = known AND num_nonnulls(sending, refused, i.below_floor, i.held) = 0
            AND (wanted ->> 'price')::numeric = baseline AND NOT wanted ?| '{min_price,max_price}') IS NOT TRUE
), moved AS MATERIALIZED (
    -- Count all unsent moves with the latest snapshot's, so that a mass move cannot slip through in parts.
    SELECT marketplace, sku, was_mass, CASE WHEN was_mass THEN load_id ELSE max(load_id) OVER (PARTITION BY marketplace) END AS load_id
    FROM checked
    WHERE move IS NOT NULL
), moves AS MATERIALIZED (
    SELECT load_id, marketplace, count(*) AS moved, (
        SELECT count(*) FROM sellerflow.feed_items p
        WHERE (p.account, p.kind, p.marketplace) = (%(account)s, 'price', j.marketplace)
            AND (p.baseline IS NOT NULL OR p.sending IS NOT NULL) AND NOT p.unlisted
    ) AS priced
    FROM moved j
    GROUP BY 1, 2
    HAVING count(*) >= %(hold_moved_skus)s OR bool_or(was_mass)
), holds AS (
    SELECT j.marketplace, j.sku, j.old_hold, m.priced,
        nullif(concat_ws(', and ', coalesce(j.held, j.move || m.words), j.below_floor), '') AS held
    FROM checked j
    LEFT JOIN moved d USING (marketplace, sku)
    LEFT JOIN (
        SELECT moves.*, mass, CASE
            WHEN mass THEN format(', and one snapshot moves %%s of the %%s prices in %%s', moved, priced, marketplace)
            ELSE ', as part of a mass move'
        END AS words
        FROM moves, LATERAL (
            SELECT moved >= %(hold_moved_skus)s AND %(hold_moved_share)s < 1
                AND (moved > priced * %(hold_moved_share)s OR moved >= 20 * %(hold_moved_skus)s::bigint) AS mass
        ) threshold
    -- The rest of a mass move stays held after some of it is released.
    ) m ON (m.load_id, m.marketplace) = (d.load_id, j.marketplace) AND (m.mass OR j.was_mass)
)
UPDATE sellerflow.feed_items i
SET held = v.held, held_at = CASE WHEN v.held IS NOT NULL THEN coalesce(i.held_at, %(now)s) END, held_among = v.priced
FROM holds v
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'price', v.marketplace, v.sku)
    AND v.held IS DISTINCT FROM v.old_hold

-- name: read_reported_again
-- A listings report stood in for one first price. If that is replaced before Amazon has it, or if a sale or bounds
-- come later, the SKU is read directly.
UPDATE sellerflow.feed_items
SET reported_revision = NULL, looked_up = false, read_at = NULL, shown = NULL,
    baseline = CASE WHEN known_as_of IS NOT NULL OR sending IS NOT NULL THEN baseline END
WHERE EXISTS (SELECT FROM sellerflow.feed_listing_reports WHERE account = %(account)s)
    AND account = %(account)s AND kind = 'price' AND pending AND revision <> reported_revision
    AND ((known_as_of IS NULL AND sending IS NULL) OR wanted - 'price' <> '{}')

-- name: mass_zeros
-- The prefix of the next two statements: the snapshots that zero too many of the SKUs in stock. A zero that has been
-- read but not checked counts only with `just_read`, and all of those count as one snapshot, number 0.
WITH in_stock AS (
    SELECT sku, CASE WHEN %(just_read)s AND NOT looked_up THEN 0 ELSE load_id END AS load_id,
        pending AND NOT released AND wanted -> 'quantity' = '0' AND (looked_up OR read_at IS NULL OR %(just_read)s) AS zeroed,
        CASE WHEN held_at IS NOT NULL THEN held_among END AS held_among
    FROM sellerflow.feed_items
    WHERE account = %(account)s AND kind = 'inventory' AND NOT fba AND NOT unlisted
        AND coalesce(wanted ->> 'fulfillment_channel', 'DEFAULT') = 'DEFAULT'
        AND coalesce((sending -> 'quantity')::numeric, baseline) > 0
), counted AS (
    -- Ignore SKUs that came into stock during a hold. Otherwise an export that respells every SKU ends its own hold.
    SELECT load_id, count(*) AS zeroed,
        least((SELECT count(*) FROM in_stock), greatest(count(*), coalesce(min(held_among), 2147483647))) AS stocked
    FROM in_stock
    WHERE zeroed
    GROUP BY load_id
), over_limit AS (
    SELECT * FROM counted WHERE zeroed >= %(hold_zeroed_skus)s AND zeroed > stocked * %(hold_zeroed_share)s
)

-- name: hold_zeros
UPDATE sellerflow.feed_items i
SET held = format('one snapshot zeroes %%s of the %%s SKUs in stock', o.zeroed, o.stocked),
    held_at = coalesce(i.held_at, %(now)s), held_among = o.stocked
FROM over_limit o JOIN in_stock s ON s.load_id = o.load_id AND s.zeroed
WHERE (i.account, i.kind, i.marketplace, i.sku) = (%(account)s, 'inventory', '', s.sku) AND i.held IS NULL

-- name: pass_zeros_below_limit
UPDATE sellerflow.feed_items
SET looked_up = true
WHERE account = %(account)s AND kind = 'inventory' AND pending AND wanted -> 'quantity' = '0'
    AND NOT looked_up AND read_at IS NOT NULL AND NOT EXISTS (SELECT FROM over_limit WHERE load_id = 0)

-- name: mark_checked
-- The guards count the rows that were just read as one snapshot, however many they came in.
WITH just_read AS (
    SELECT ctid AS row_id, max(load_id) OVER () AS load_id
    FROM sellerflow.feed_items
    WHERE account = %(account)s AND kind = %(kind)s AND (%(marketplace)s::text IS NULL OR marketplace = %(marketplace)s)
        AND NOT looked_up AND read_at IS NOT NULL
)
UPDATE sellerflow.feed_items i SET looked_up = true, load_id = r.load_id FROM just_read r WHERE i.ctid = r.row_id

-- name: measure_snapshot
WITH sizes AS (
    SELECT (SELECT count(DISTINCT sku) FROM staged) AS named, coalesce(
        (
            SELECT coalesce(expected, named)
            FROM sellerflow.feed_loads
            WHERE account = %(account)s AND kind = 'inventory' AND named > 0
            ORDER BY id DESC
            LIMIT 1
        ),
        (SELECT count(*) FROM sellerflow.feed_items WHERE account = %(account)s AND kind = 'inventory' AND wanted -> 'quantity' <> '0')
    ) AS before
)
UPDATE sellerflow.feed_loads
SET named = s.named,
    expected = CASE WHEN s.before - s.named >= %(hold_zeroed_skus)s AND s.before - s.named > s.before * %(hold_missing_share)s THEN s.before END
FROM sizes s
WHERE id = %(load_id)s

-- name: hold_missing
UPDATE sellerflow.feed_items i
SET held = format('it is missing from a snapshot of %%s SKUs, where the last had %%s', l.named, l.expected),
    held_at = coalesce(i.held_at, %(now)s)
FROM sellerflow.feed_loads l
WHERE l.id = %(load_id)s AND l.expected IS NOT NULL
    AND i.account = %(account)s AND i.kind = 'inventory' AND i.load_id = l.id AND i.pending AND i.held IS NULL
    AND NOT i.released AND NOT i.unlisted AND coalesce((i.sending -> 'quantity')::numeric, i.baseline, 1) > 0
    AND NOT EXISTS (SELECT FROM staged s WHERE s.sku = i.sku)

-- name: accept_short_snapshot
UPDATE sellerflow.feed_loads
SET expected = NULL
WHERE id = (SELECT max(id) FROM sellerflow.feed_loads WHERE account = %(account)s AND kind = 'inventory' AND named > 0)
    AND expected IS NOT NULL AND NOT EXISTS (
        SELECT FROM sellerflow.feed_items WHERE account = %(account)s AND kind = 'inventory' AND pending AND held IS NOT NULL
    )

-- name: listing
WITH deletes AS (
    SELECT load_id, count(DISTINCT sku) AS skus
    FROM sellerflow.feed_items
    WHERE account = %(account)s AND kind = 'listing' AND pending AND NOT released AND wanted ->> '$base' = 'DELETE'
    GROUP BY load_id
)
UPDATE sellerflow.feed_items i
SET held = format('one snapshot deletes %%s SKUs', d.skus), held_at = coalesce(i.held_at, %(now)s)
FROM deletes d
WHERE i.account = %(account)s AND i.kind = 'listing' AND i.pending AND NOT i.released AND i.held IS NULL
    AND i.wanted ->> '$base' = 'DELETE' AND i.load_id = d.load_id AND d.skus >= %(hold_deleted_skus)s

-- name: cancel_deleted_prices
-- Drop a SKU's price once a newer DELETE of its listing is free to go.
DELETE FROM sellerflow.feed_items p
USING sellerflow.feed_items l
WHERE l.account = %(account)s AND l.kind = 'listing' AND l.pending AND l.held IS NULL AND NOT l.restored
    AND l.wanted ->> '$base' = 'DELETE'
    AND (p.account, p.kind, p.marketplace, p.sku) = (l.account, 'price', l.marketplace, l.sku)
    AND sellerflow.feed_as_of(p, (SELECT prices_as_of FROM sellerflow.feed_accounts WHERE account = %(account)s)) <= l.as_of

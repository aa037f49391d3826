-- name: create
-- `valid_from` is the date as it was given, and `starts` the one to store. It stays null if there is nothing to store.
-- `until` is the last day that a row without a date speaks of: today, or the day before the input's first dated cost.
CREATE TEMPORARY TABLE given (
    sku text COLLATE "C", marketplace text COLLATE "C", valid_from date, unit_cost numeric, currency text,
    starts date, until date
) ON COMMIT DROP;
CREATE TEMPORARY TABLE changes (
    outcome text, sku text COLLATE "C", marketplace text, starts date, unit_cost numeric, currency text,
    old_cost numeric, old_currency text, old_from date
) ON COMMIT DROP

-- name: copy
COPY given (sku, marketplace, valid_from, unit_cost, currency) FROM STDIN

-- name: analyze
CREATE INDEX ON given (sku);
ANALYZE given

-- name: remove
WITH removed AS (
    DELETE FROM raw.seller_sku_costs c
    USING given g
    WHERE (c.account, c.sku, c.marketplace) = (%(account)s, g.sku, g.marketplace)
        AND g.unit_cost IS NULL AND c.valid_from = coalesce(g.valid_from, c.valid_from)
        AND NOT EXISTS (
            SELECT FROM given k
            WHERE (k.sku, k.marketplace, k.valid_from) = (c.sku, c.marketplace, c.valid_from) AND k.unit_cost IS NOT NULL
        )
    RETURNING c.*, g.valid_from IS NULL AS all_dates
), forgotten AS (
    DELETE FROM sellerflow.undated_costs u
    USING removed r
    WHERE (u.account, u.sku, u.marketplace) = (r.account, r.sku, r.marketplace) AND (all_dates OR u.unit_cost = r.unit_cost)
)
INSERT INTO changes SELECT 'removed', sku, marketplace, valid_from, NULL, NULL, unit_cost, currency, valid_from FROM removed

-- name: date_the_undated
UPDATE given g
SET (until, starts) = (
    SELECT last_day, CASE
        WHEN last_day >= %(past)s AND NOT EXISTS (
            -- A cost is not the first if it would take the place of any other, as a marketplace's does of an account's.
            SELECT FROM raw.seller_sku_costs c
            WHERE c.sku = g.sku AND c.valid_from <= last_day AND c.marketplace IN (g.marketplace, '')
                AND (c.account IN (%(account)s, '') OR (c.marketplace = '' AND c.account || ' ' || g.marketplace = ANY (%(stores)s::text[])))
        ) THEN %(past)s
        WHEN last_day = %(today)s AND NOT EXISTS (
            SELECT FROM (
                (
                    SELECT unit_cost, currency FROM raw.seller_sku_costs c
                    WHERE (c.account, c.sku, c.marketplace) = (%(account)s, g.sku, g.marketplace) AND c.valid_from <= %(today)s
                    ORDER BY c.valid_from DESC
                    LIMIT 1
                )
                UNION ALL
                SELECT unit_cost, currency FROM sellerflow.undated_costs u
                WHERE (u.account, u.sku, u.marketplace) = (%(account)s, g.sku, g.marketplace)
            ) known
            WHERE (known.unit_cost, known.currency) = (g.unit_cost, g.currency)
        ) THEN %(today)s
    END
    FROM (
        SELECT least(%(today)s, min(d.valid_from) - 1) AS last_day
        FROM given d
        WHERE (d.sku, d.marketplace) = (g.sku, g.marketplace) AND d.unit_cost IS NOT NULL
    ) dated
)
WHERE g.valid_from IS NULL AND g.unit_cost IS NOT NULL

-- name: remember_undated
INSERT INTO sellerflow.undated_costs AS u (account, marketplace, sku, unit_cost, currency)
SELECT %(account)s, marketplace, sku, unit_cost, currency FROM given WHERE valid_from IS NULL AND unit_cost IS NOT NULL
EXCEPT
SELECT account, marketplace, sku, unit_cost, currency FROM sellerflow.undated_costs
ON CONFLICT (sku, account, marketplace) DO UPDATE SET unit_cost = excluded.unit_cost, currency = excluded.currency

-- name: find_changes
-- `old` is the cost that held on that day, which may be a more general one.
INSERT INTO changes
SELECT CASE WHEN (old.unit_cost, old.currency) <> (g.unit_cost, g.currency) THEN 'changed' ELSE 'added' END,
    g.sku, g.marketplace, day, g.unit_cost, g.currency, old.unit_cost, old.currency, old.valid_from
FROM given g
CROSS JOIN coalesce(g.valid_from, g.starts) AS day
LEFT JOIN LATERAL (
    SELECT * FROM raw.seller_sku_costs c
    WHERE c.sku = g.sku AND c.account IN (%(account)s, '') AND c.marketplace IN (g.marketplace, '') AND c.valid_from <= day
    ORDER BY c.precedence DESC, c.valid_from DESC
    LIMIT 1
) old ON true
WHERE day IS NOT NULL AND g.unit_cost IS NOT NULL
    AND (old.account, old.marketplace, old.valid_from, old.unit_cost, old.currency)
        IS DISTINCT FROM (%(account)s, g.marketplace, day, g.unit_cost, g.currency)

-- name: store
INSERT INTO raw.seller_sku_costs (account, marketplace, sku, valid_from, unit_cost, currency, origin, changed_at)
SELECT %(account)s, marketplace, sku, starts, unit_cost, currency, %(origin)s, %(now)s FROM changes WHERE unit_cost IS NOT NULL
ON CONFLICT (sku, account, marketplace, valid_from) DO UPDATE
SET unit_cost = excluded.unit_cost, currency = excluded.currency, origin = excluded.origin, changed_at = excluded.changed_at

-- name: count
SELECT count(*) FILTER (WHERE outcome = 'added') AS added, count(*) FILTER (WHERE outcome = 'changed') AS changed,
    count(*) FILTER (WHERE outcome = 'removed') AS removed,
    (SELECT count(unit_cost) FROM given) - count(unit_cost) AS unchanged
FROM changes

-- name: examples
SELECT * FROM changes ORDER BY outcome DESC, sku, marketplace, starts LIMIT %(limit)s

-- name: overtaken
SELECT g.sku AS name, count(*) OVER () AS total
FROM given g, sellerflow.unit_cost(%(account)s, g.marketplace, g.sku, g.until) stored
WHERE g.starts IS NULL AND (stored.unit_cost, stored.currency) <> (g.unit_cost, g.currency)
GROUP BY 1
ORDER BY 1
LIMIT %(limit)s

-- name: outranked
SELECT g.sku AS name, count(*) OVER () AS total
FROM changes g JOIN raw.seller_sku_costs c ON (c.sku, c.marketplace) = (g.sku, g.marketplace)
WHERE %(account)s = '' AND c.account <> '' AND g.unit_cost IS NOT NULL
GROUP BY 1
ORDER BY 1
LIMIT %(limit)s

-- name: unconverted
SELECT currency AS name, count(*) OVER () AS total
FROM (SELECT DISTINCT currency FROM given WHERE currency <> ALL (%(store_currencies)s::text[])) g
WHERE NOT EXISTS (SELECT FROM raw.ecb_exchange_rates r WHERE r.currency = g.currency)
ORDER BY 1
LIMIT %(limit)s

-- name: has_costs
SELECT FROM raw.seller_sku_costs WHERE account = %(account)s LIMIT 1

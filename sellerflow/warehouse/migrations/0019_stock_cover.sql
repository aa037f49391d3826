-- Every window ends at the newest stored day, so that a late pull does not look like a fall in sales.
CREATE VIEW analytics.stock_cover AS
WITH pools AS (
    SELECT account, pool, max(read_at) AS read_at, (max(read_at) AT TIME ZONE 'UTC')::date AS day
    FROM sellerflow.fba_pools
    GROUP BY 1, 2
), sales_windows AS (
    -- Amazon lists a transaction about two days late, so the last two days of settlements are left out.
    -- Settlements take over if the orders have fallen further behind than that.
    SELECT DISTINCT ON (s.owner) s.owner AS account, s.kind, last.day AS last_day, loaded.days
    FROM sellerflow.sources s,
    LATERAL (
        SELECT max(day) - CASE s.kind WHEN 'settlements' THEN 2 ELSE 0 END AS day
        FROM sellerflow.coverage WHERE source_id = s.id
    ) last,
    LATERAL (
        SELECT array_agg(day) AS days FROM sellerflow.coverage
        WHERE source_id = s.id AND day BETWEEN last.day - 13 AND last.day
    ) loaded
    WHERE (s.kind, s.report) IN (('orders', 'orders'), ('settlements', 'transactions')) AND loaded.days IS NOT NULL
    ORDER BY s.owner, last.day DESC, s.kind
), sold AS NOT MATERIALIZED (
    SELECT w.account, o.marketplace, o.sku, o.quantity,
           o.fulfillment_channel ILIKE 'Amazon' AS by_amazon, o.fulfillment_channel ILIKE 'Merchant' AS by_merchant
    FROM sales_windows w
    JOIN raw.amazon_order_lines o ON o.account = w.account
        AND o.purchased_at >= (w.last_day - 13)::timestamp AT TIME ZONE 'UTC'
        AND o.purchased_at < (w.last_day + 1)::timestamp AT TIME ZONE 'UTC'
    WHERE w.kind = 'orders' AND o.is_sale AND (o.purchased_at AT TIME ZONE 'UTC')::date = ANY (w.days)
    UNION ALL
    -- Amazon puts a backslash before a quotation mark in a transaction's SKU.
    SELECT w.account, e.marketplace, replace(i.sku, '\"', '"'), i.quantity,
           i.fulfillment_network ILIKE 'AFN', i.fulfillment_network ILIKE 'MFN'
    FROM sales_windows w
    JOIN analytics.settlements_accrual e ON e.account = w.account AND e.day = ANY (w.days)
    JOIN raw.settlement_items i ON (i.account, i.transaction_id) = (e.account, e.transaction_id)
    WHERE w.kind = 'settlements' AND e.transaction_type ILIKE 'Shipment'
), ad_sources AS (
    SELECT p.account, coalesce(f.pool, 'merchant') AS pool, p.profile_id, s.product,
           max(last.day) OVER (PARTITION BY p.account, f.pool) AS last_day
    FROM sellerflow.sources s
    JOIN sellerflow.ad_profiles p ON p.profile_id = s.owner
    LEFT JOIN sellerflow.fba_pools f USING (account, marketplace),
    LATERAL (SELECT max(day) AS day FROM sellerflow.coverage WHERE source_id = s.id) last
    WHERE s.kind = 'ads' AND s.report = 'products' AND p.advertiser_type = 'seller'
), ads_by_currency AS NOT MATERIALIZED (
    SELECT s.account, s.pool, a.sku, a.currency, sum(a.cost) AS cost, sum(a.clicks) AS clicks, max(a.date) AS last_date,
           max(s.last_day) AS last_day
    FROM ad_sources s
    JOIN raw.ad_products_daily a
        ON (a.profile_id, a.ad_product) = (s.profile_id, s.product) AND a.date BETWEEN s.last_day - 6 AND s.last_day
    WHERE a.cost > 0
    GROUP BY 1, 2, 3, 4
), facts AS (
    -- A SKU that Amazon listed in the week before still uses FBA, so its absence is unknown stock and not none.
    SELECT p.account COLLATE "C", p.pool, s.sku COLLATE "C", true AS by_amazon, false AS by_merchant,
           CASE WHEN s.date = p.day THEN s.fulfillable END AS fba_stock,
           CASE WHEN s.date = p.day THEN s.inbound END AS fba_inbound,
           NULL::bigint AS units, NULL AS currency, NULL::numeric AS cost, NULL::numeric AS converted,
           NULL::numeric AS clicks, NULL::date AS last_ad_date
    FROM pools p
    JOIN raw.amazon_fba_stock_daily s ON (s.account, s.pool) = (p.account, p.pool) AND s.date BETWEEN p.day - 7 AND p.day
    UNION ALL
    SELECT i.account, coalesce(p.pool, 'merchant'), i.sku, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL
    FROM sellerflow.feed_items i
    LEFT JOIN pools p USING (account)
    WHERE i.kind = 'inventory'
    UNION ALL
    SELECT account COLLATE "C", coalesce(f.pool, 'merchant'), sku COLLATE "C", by_amazon, by_merchant,
           NULL, NULL, quantity, NULL, NULL, NULL, NULL, NULL
    FROM sold
    LEFT JOIN sellerflow.fba_pools f USING (account, marketplace)
    WHERE marketplace IS NOT NULL
    UNION ALL
    SELECT account COLLATE "C", pool, sku COLLATE "C", NULL, NULL, NULL, NULL, NULL,
           a.currency, cost, cost * x.rate, clicks, last_date
    FROM ads_by_currency a
    LEFT JOIN sellerflow.reporting r ON true,
    LATERAL sellerflow.exchange_rate(a.currency, r.currency, a.last_day) x
), totals AS (
    SELECT account, pool, sku, bool_or(by_amazon) AS by_amazon, bool_or(by_merchant) AS by_merchant,
           max(fba_stock) AS fba_stock, max(fba_inbound) AS fba_inbound,
           coalesce(sum(units), 0) AS units, sum(sum(units)) OVER (PARTITION BY account, sku) AS account_units,
           count(cost) AS currencies, min(currency) AS currency, sum(cost) AS cost,
           CASE WHEN count(converted) = count(cost) THEN round(sum(converted), 2) END AS converted,
           jsonb_object_agg(currency, cost) FILTER (WHERE currency IS NOT NULL) AS costs,
           sum(clicks)::bigint AS clicks, max(last_ad_date) AS last_ad_date
    FROM facts
    WHERE sku <> ''
    GROUP BY 1, 2, 3
)
SELECT
    t.account, t.pool, t.sku, m.stock AS merchant_stock, m.at AS merchant_stock_at,
    t.fba_stock, t.fba_inbound, p.read_at AS fba_stock_at, known.stock,
    round(t.units / cardinality(w.days), 2) AS units_per_day, w.kind AS units_from, w.last_day AS units_until,
    CASE WHEN known.stock <= 0 THEN 0 WHEN known.stock > 0 AND t.units > 0 THEN
        -- Every pool's sales draw on the merchant stock.
        round(cardinality(w.days) * (coalesce(t.fba_stock, 0) / t.units + coalesce(m.stock, 0) / t.account_units), 1)
    END AS days_of_cover,
    CASE WHEN t.currencies = 0 AND a.last_day IS NOT NULL THEN 0
         WHEN t.converted IS NOT NULL THEN t.converted WHEN t.currencies = 1 THEN t.cost END AS ad_cost,
    CASE WHEN t.converted IS NOT NULL THEN (SELECT currency FROM sellerflow.reporting)
         WHEN t.currencies = 1 THEN t.currency END AS currency,
    t.costs AS ad_cost_by_currency,
    CASE WHEN a.last_day IS NOT NULL THEN coalesce(t.clicks, 0) END AS ad_clicks,
    t.last_ad_date
FROM totals t
LEFT JOIN pools p USING (account, pool)
LEFT JOIN sales_windows w USING (account)
LEFT JOIN (SELECT DISTINCT account, pool, last_day FROM ad_sources) a USING (account, pool)
LEFT JOIN sellerflow.feed_items i ON (i.sku, i.marketplace, i.kind, i.account) = (t.sku, '', 'inventory', t.account),
LATERAL (
    SELECT i.fba OR coalesce(i.wanted ->> 'fulfillment_channel', 'DEFAULT') <> 'DEFAULT' AS only_fba,
           coalesce((i.stamps ->> 'quantity')::timestamptz, i.as_of) AS as_of
) listing,
LATERAL (
    -- A quantity that a guard holds back is in doubt, so only a reading from Amazon counts then.
    SELECT CASE WHEN listing.only_fba THEN NULL WHEN from_amazon THEN i.live
                WHEN i.held IS NULL THEN (i.wanted ->> 'quantity')::numeric END::bigint AS stock,
           CASE WHEN listing.only_fba THEN NULL WHEN from_amazon THEN i.live_at
                WHEN i.held IS NULL THEN listing.as_of END AS at
    FROM (
        SELECT i.live IS NOT NULL AND (i.live_at > listing.as_of OR i.held IS NOT NULL OR NOT i.wanted ? 'quantity')
    ) choice (from_amazon)
) m,
LATERAL (
    SELECT CASE
        WHEN t.fba_stock IS NULL AND (t.by_amazon OR listing.only_fba) THEN NULL
        WHEN m.stock IS NULL AND (t.by_merchant OR i.sku IS NOT NULL) AND listing.only_fba IS NOT TRUE THEN NULL
        ELSE coalesce(m.stock + t.fba_stock, m.stock, t.fba_stock)
    END AS stock
) known;
COMMENT ON VIEW analytics.stock_cover IS 'How long each SKU''s stock will last, and what its ads cost. One row for each account, stock pool and SKU. Null is unknown.';
COMMENT ON COLUMN analytics.stock_cover.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN analytics.stock_cover.pool IS 'The marketplaces that share FBA stock, such as EU or GB. merchant stands for all whose FBA stock is not pulled.';
COMMENT ON COLUMN analytics.stock_cover.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN analytics.stock_cover.merchant_stock IS 'The stock that the seller ships, from the stock feed or a later reading of the listing. It is the account''s, and repeats in each pool, so do not add it up across pools.';
COMMENT ON COLUMN analytics.stock_cover.merchant_stock_at IS 'When that was true.';
COMMENT ON COLUMN analytics.stock_cover.fba_stock IS 'The units that Amazon can sell. Null if the pool''s last reading does not list the SKU.';
COMMENT ON COLUMN analytics.stock_cover.fba_inbound IS 'The units on their way to Amazon. They are no part of stock.';
COMMENT ON COLUMN analytics.stock_cover.fba_stock_at IS 'When the pool was last read.';
COMMENT ON COLUMN analytics.stock_cover.stock IS 'merchant_stock plus fba_stock. Null if one of them is unknown and the SKU is known to use that channel.';
COMMENT ON COLUMN analytics.stock_cover.units_per_day IS 'Units sold in the pool''s marketplaces, as a mean over the loaded days among the 14 up to units_until.';
COMMENT ON COLUMN analytics.stock_cover.units_from IS 'orders, or settlements where orders are not pulled.';
COMMENT ON COLUMN analytics.stock_cover.units_until IS 'The last UTC day that units_per_day counts.';
COMMENT ON COLUMN analytics.stock_cover.days_of_cover IS 'How long stock lasts at that rate, with merchant stock shared among the pools by their sales. 0 without stock; null if nothing was sold.';
COMMENT ON COLUMN analytics.stock_cover.ad_cost IS 'The cost of its ads in the seven days up to the last that is loaded. Null without the ads products report, or if it is in several currencies that cannot be converted.';
COMMENT ON COLUMN analytics.stock_cover.currency IS 'The currency of ad_cost: the reporting currency, at the rate of the last of those days, or else the ads'' own. Null if there was no spend.';
COMMENT ON COLUMN analytics.stock_cover.ad_cost_by_currency IS 'The same cost in each currency in which it was spent.';
COMMENT ON COLUMN analytics.stock_cover.ad_clicks IS 'The clicks that it paid for.';
COMMENT ON COLUMN analytics.stock_cover.last_ad_date IS 'The last of those days with any spend.';

CREATE TABLE sellerflow.empty_shelves (
    account text NOT NULL,
    pool text NOT NULL,
    sku text NOT NULL,
    stock bigint,
    began_at timestamptz NOT NULL,
    seen_at timestamptz NOT NULL,
    PRIMARY KEY (account, pool, sku)
);
COMMENT ON TABLE sellerflow.empty_shelves IS 'The latest time that each advertised SKU was short of stock, so that each such time is warned of once.';
COMMENT ON COLUMN sellerflow.empty_shelves.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.empty_shelves.pool IS 'The stock pool.';
COMMENT ON COLUMN sellerflow.empty_shelves.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN sellerflow.empty_shelves.stock IS 'Its stock when it was last short. Null once it has been restocked.';
COMMENT ON COLUMN sellerflow.empty_shelves.began_at IS 'When a check first found it short, or first found that it had run out.';
COMMENT ON COLUMN sellerflow.empty_shelves.seen_at IS 'When a check last found it short.';

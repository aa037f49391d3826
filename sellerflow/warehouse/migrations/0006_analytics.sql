-- A transaction without a status was never held back.
CREATE VIEW analytics.settlements_cash AS
SELECT * FROM raw.settlement_events WHERE coalesce(status, 'RELEASED') = 'RELEASED' AND NOT is_payout;
COMMENT ON VIEW analytics.settlements_cash IS 'Each amount once, when Amazon released it. Money still held back and payouts are left out.';

-- A release is known by either link: its own to the deferred transaction, or that one's to it.
CREATE VIEW analytics.settlements_accrual AS
SELECT *
FROM raw.settlement_events event
WHERE NOT is_payout
  AND (deferred_transaction_id IS NULL OR status IN ('DEFERRED', 'DEFERRED_RELEASED'))
  AND NOT EXISTS (
      SELECT FROM raw.settlement_events original
      WHERE original.account = event.account
        AND original.release_transaction_id = event.transaction_id
        AND original.release_transaction_id <> original.transaction_id
  );
COMMENT ON VIEW analytics.settlements_accrual IS 'Each amount once, when it was first posted, released or not. Payouts are left out.';

-- Both views have the table's columns, and take its comments.
DO $$
DECLARE
    target text;
    source record;
BEGIN
    FOREACH target IN ARRAY ARRAY['settlements_cash', 'settlements_accrual'] LOOP
        FOR source IN
            SELECT attname, col_description(attrelid, attnum) AS comment
            FROM pg_attribute
            WHERE attrelid = 'raw.settlement_events'::regclass AND attnum > 0
        LOOP
            EXECUTE format('COMMENT ON COLUMN analytics.%I.%I IS %L', target, source.attname, source.comment);
        END LOOP;
    END LOOP;
END
$$;

CREATE VIEW analytics.ad_performance_daily AS
SELECT account, marketplace, ad_product, date, currency,
       sum(impressions)::bigint AS impressions, sum(clicks)::bigint AS clicks, sum(cost) AS cost,
       sum(purchases)::bigint AS purchases, sum(sales) AS sales, sum(units)::bigint AS units,
       round(sum(clicks) / nullif(sum(impressions), 0), 6) AS ctr,
       round(sum(cost) / nullif(sum(clicks), 0), 6) AS cpc,
       round(sum(cost) / nullif(sum(sales), 0), 6) AS acos,
       round(sum(sales) / nullif(sum(cost), 0), 6) AS roas
FROM raw.ad_spend_daily
GROUP BY account, marketplace, ad_product, date, currency;
COMMENT ON VIEW analytics.ad_performance_daily IS 'Advertising by marketplace, ad product and day. Over several days, divide the sums; never average the ratios.';
COMMENT ON COLUMN analytics.ad_performance_daily.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN analytics.ad_performance_daily.marketplace IS 'The country code; GB, never UK.';
COMMENT ON COLUMN analytics.ad_performance_daily.ad_product IS 'SP (Sponsored Products), SB (Sponsored Brands) or SD (Sponsored Display).';
COMMENT ON COLUMN analytics.ad_performance_daily.date IS 'The day, in the advertising profile''s time zone.';
COMMENT ON COLUMN analytics.ad_performance_daily.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN analytics.ad_performance_daily.impressions IS 'Times shown.';
COMMENT ON COLUMN analytics.ad_performance_daily.clicks IS 'Clicks.';
COMMENT ON COLUMN analytics.ad_performance_daily.cost IS 'Spend.';
COMMENT ON COLUMN analytics.ad_performance_daily.purchases IS 'Attributed orders.';
COMMENT ON COLUMN analytics.ad_performance_daily.sales IS 'Attributed sales.';
COMMENT ON COLUMN analytics.ad_performance_daily.units IS 'Attributed units.';
COMMENT ON COLUMN analytics.ad_performance_daily.ctr IS 'clicks / impressions, as a fraction; null without impressions.';
COMMENT ON COLUMN analytics.ad_performance_daily.cpc IS 'cost / clicks; null without clicks.';
COMMENT ON COLUMN analytics.ad_performance_daily.acos IS 'cost / sales, as a fraction; null without sales.';
COMMENT ON COLUMN analytics.ad_performance_daily.roas IS 'sales / cost; null without cost.';

CREATE VIEW analytics.campaign_performance_daily AS
SELECT account, marketplace, ad_product, date, profile_id, campaign_id, campaign_name, currency,
       impressions, clicks, cost, purchases, sales, units,
       round(clicks::numeric / nullif(impressions, 0), 6) AS ctr,
       round(cost / nullif(clicks, 0), 6) AS cpc,
       round(cost / nullif(sales, 0), 6) AS acos,
       round(sales / nullif(cost, 0), 6) AS roas
FROM raw.ad_spend_daily;
COMMENT ON VIEW analytics.campaign_performance_daily IS 'Advertising by campaign and day. Over several days, divide the sums; never average the ratios.';
COMMENT ON COLUMN analytics.campaign_performance_daily.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN analytics.campaign_performance_daily.marketplace IS 'The country code; GB, never UK.';
COMMENT ON COLUMN analytics.campaign_performance_daily.ad_product IS 'SP (Sponsored Products), SB (Sponsored Brands) or SD (Sponsored Display).';
COMMENT ON COLUMN analytics.campaign_performance_daily.date IS 'The day, in the advertising profile''s time zone.';
COMMENT ON COLUMN analytics.campaign_performance_daily.profile_id IS 'Amazon''s advertising profile.';
COMMENT ON COLUMN analytics.campaign_performance_daily.campaign_id IS 'Amazon''s id, unique within the profile.';
COMMENT ON COLUMN analytics.campaign_performance_daily.campaign_name IS 'The name when this day was last read.';
COMMENT ON COLUMN analytics.campaign_performance_daily.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN analytics.campaign_performance_daily.impressions IS 'Times shown.';
COMMENT ON COLUMN analytics.campaign_performance_daily.clicks IS 'Clicks.';
COMMENT ON COLUMN analytics.campaign_performance_daily.cost IS 'Spend.';
COMMENT ON COLUMN analytics.campaign_performance_daily.purchases IS 'Attributed orders.';
COMMENT ON COLUMN analytics.campaign_performance_daily.sales IS 'Attributed sales.';
COMMENT ON COLUMN analytics.campaign_performance_daily.units IS 'Attributed units.';
COMMENT ON COLUMN analytics.campaign_performance_daily.ctr IS 'clicks / impressions, as a fraction; null without impressions.';
COMMENT ON COLUMN analytics.campaign_performance_daily.cpc IS 'cost / clicks; null without clicks.';
COMMENT ON COLUMN analytics.campaign_performance_daily.acos IS 'cost / sales, as a fraction; null without sales.';
COMMENT ON COLUMN analytics.campaign_performance_daily.roas IS 'sales / cost; null without cost.';

-- Ad spend comes in whole days of the profile's zone, and a transaction has a time, so sales are cut to match.
CREATE VIEW analytics.tacos_daily AS
WITH zones AS (
    SELECT DISTINCT ON (account, marketplace) account, marketplace, timezone
    FROM sellerflow.ad_profiles
    ORDER BY account, marketplace, vanished_at IS NOT NULL, advertiser_type <> 'seller', profile_id
), amounts AS (
    SELECT account, marketplace, date, currency, cost AS ad_cost, sales AS ad_sales, NULL::numeric AS sales
    FROM raw.ad_spend_daily
    UNION ALL
    SELECT account, marketplace, (posted_at AT TIME ZONE coalesce(zones.timezone, 'UTC'))::date, currency,
           NULL, NULL, product_charges
    FROM analytics.settlements_accrual
    LEFT JOIN zones USING (account, marketplace)
    WHERE lower(transaction_type) = 'shipment' AND marketplace IS NOT NULL
), days AS (
    SELECT account, marketplace, date, currency, sum(ad_cost) AS ad_cost, sum(ad_sales) AS ad_sales, sum(sales) AS sales
    FROM amounts
    GROUP BY account, marketplace, date, currency
)
SELECT account, marketplace, date, zone.name AS timezone, currency,
       coalesce(ad_cost, ads.zero) AS ad_cost,
       coalesce(ad_sales, ads.zero) AS ad_sales,
       CASE WHEN ledger.read THEN coalesce(sales, 0) END AS sales,
       CASE WHEN ledger.read THEN round(coalesce(ad_cost, ads.zero) / nullif(sales, 0), 6) END AS tacos,
       ledger.final AS sales_final
FROM days
LEFT JOIN zones USING (account, marketplace),
LATERAL (SELECT coalesce(zones.timezone, 'UTC') AS name) zone,
LATERAL (
    SELECT (date::timestamp AT TIME ZONE zone.name AT TIME ZONE 'UTC')::date AS first_day,
           ((date + time '23:59:59') AT TIME ZONE zone.name AT TIME ZONE 'UTC')::date AS last_day,
           (date + 1)::timestamp AT TIME ZONE zone.name AS ended_at
) span,
LATERAL (
    SELECT count(*) > span.last_day - span.first_day AS read,
           count(*) FILTER (WHERE d.read_at >= span.ended_at + interval '48 hours') > span.last_day - span.first_day AS final
    FROM sellerflow.settlement_days d
    WHERE d.account = days.account AND d.day BETWEEN span.first_day AND span.last_day
) ledger,
LATERAL (
    SELECT max(0) AS zero
    FROM sellerflow.ad_profiles p
    JOIN sellerflow.sources s ON s.kind = 'ads' AND s.owner = p.profile_id AND s.report = 'campaigns'
    JOIN sellerflow.coverage c ON c.source_id = s.id AND c.day = days.date
    WHERE days.ad_cost IS NULL AND p.account = days.account AND p.marketplace = days.marketplace
) ads;
COMMENT ON VIEW analytics.tacos_daily IS 'Ad spend against all sales, for each marketplace and day that has either.';
COMMENT ON COLUMN analytics.tacos_daily.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN analytics.tacos_daily.marketplace IS 'The country code; GB, never UK.';
COMMENT ON COLUMN analytics.tacos_daily.date IS 'The day, in timezone.';
COMMENT ON COLUMN analytics.tacos_daily.timezone IS 'The advertising profile''s time zone, or UTC where the marketplace has no profile.';
COMMENT ON COLUMN analytics.tacos_daily.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN analytics.tacos_daily.ad_cost IS 'Spend on all ad products; null if the day''s ad reports are not loaded.';
COMMENT ON COLUMN analytics.tacos_daily.ad_sales IS 'Sales that Amazon attributes to those ads.';
COMMENT ON COLUMN analytics.tacos_daily.sales IS 'Product charges of the shipments posted that day, deferred ones included, before fees and refunds; null if the day''s settlements are not loaded.';
COMMENT ON COLUMN analytics.tacos_daily.tacos IS 'ad_cost / sales, as a fraction; null without sales.';
COMMENT ON COLUMN analytics.tacos_daily.sales_final IS 'Whether the day was read after Amazon''s 48 hours of lag. Until then, sales may still grow.';

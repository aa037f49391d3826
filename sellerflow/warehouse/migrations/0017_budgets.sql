ALTER TABLE raw.ad_spend_daily ADD COLUMN budget numeric, ADD COLUMN budget_type text, ADD COLUMN budget_read_on date;
COMMENT ON COLUMN raw.ad_spend_daily.budget IS 'The campaign''s budget in the first report that gave one for this day. Later reports do not change it.';
COMMENT ON COLUMN raw.ad_spend_daily.budget_type IS 'daily, or lifetime for a budget that covers the whole campaign; null if Amazon does not say.';
COMMENT ON COLUMN raw.ad_spend_daily.budget_read_on IS 'The day on which that report was requested, in the profile''s time zone. Amazon may have given the budget of that day.';

CREATE OR REPLACE VIEW analytics.campaign_performance_daily AS
WITH expected AS MATERIALIZED (SELECT * FROM sellerflow.expected_ad_days)
SELECT account, marketplace, ad_product, date, profile_id, campaign_id, campaign_name, currency,
       impressions, clicks, cost, purchases, sales, units,
       round(clicks::numeric / nullif(impressions, 0), 6) AS ctr,
       round(cost / nullif(clicks, 0), 6) AS cpc,
       round(cost / nullif(sales, 0), 6) AS acos,
       round(sales / nullif(cost, 0), 6) AS roas,
       loaded.complete,
       budget, budget_type, budget_read_on,
       CASE WHEN budget_type = 'daily' THEN round(cost / nullif(budget, 0), 6) END AS budget_used
FROM raw.ad_spend_daily days
LEFT JOIN LATERAL (
    SELECT coalesce(bool_and(
        days.date NOT BETWEEN e.first_day AND e.last_day
        OR (SELECT true FROM sellerflow.coverage c WHERE c.source_id = e.source_id AND c.day = days.date) IS NOT NULL
    ), false) AS complete
    FROM expected e
    WHERE e.account = days.account AND e.marketplace = days.marketplace
) loaded ON true;
COMMENT ON COLUMN analytics.campaign_performance_daily.budget IS 'The campaign''s budget in the first report that gave one for this day.';
COMMENT ON COLUMN analytics.campaign_performance_daily.budget_type IS 'daily, or lifetime for a budget that covers the whole campaign; null if Amazon does not say.';
COMMENT ON COLUMN analytics.campaign_performance_daily.budget_read_on IS 'The day on which that report was requested. Amazon may have given the budget of that day.';
COMMENT ON COLUMN analytics.campaign_performance_daily.budget_used IS 'cost / budget, as a fraction; null unless the budget is a daily one.';

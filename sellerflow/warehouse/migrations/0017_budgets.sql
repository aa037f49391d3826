ALTER TABLE raw.ad_spend_daily ADD COLUMN budget numeric, ADD COLUMN budget_type text, ADD COLUMN budget_read_on date;
COMMENT ON COLUMN raw.ad_spend_daily.budget IS 'The campaign''s budget in the first report that gave one for this day. Later reports do not change it.';
COMMENT ON COLUMN raw.ad_spend_daily.budget_type IS 'daily, or lifetime for a budget that covers the whole campaign; null if Amazon does not say.';
COMMENT ON COLUMN raw.ad_spend_daily.budget_read_on IS 'The day on which that report was requested, in the profile''s time zone. Amazon may have given the budget of that day.';

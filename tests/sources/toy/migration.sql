CREATE TABLE raw.toy_visits (
    account text,
    day date,
    sku text,
    visits integer NOT NULL,
    CONSTRAINT sellerflow_toy_visits_key PRIMARY KEY (account, day, sku)
);
COMMENT ON TABLE raw.toy_visits IS 'How often each SKU''s page was visited on each UTC day.';
COMMENT ON COLUMN raw.toy_visits.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.toy_visits.day IS 'The UTC day.';
COMMENT ON COLUMN raw.toy_visits.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN raw.toy_visits.visits IS 'The number of visits.';

CREATE TABLE sellerflow.toy_loads (
    account text,
    day date,
    requested_at timestamptz,
    PRIMARY KEY (account, day, requested_at)
);
COMMENT ON TABLE sellerflow.toy_loads IS 'A log of loads. It is only here to show how bookkeeping is pruned.';
COMMENT ON COLUMN sellerflow.toy_loads.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.toy_loads.day IS 'The day that was loaded.';
COMMENT ON COLUMN sellerflow.toy_loads.requested_at IS 'When it was requested.';

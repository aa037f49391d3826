CREATE TABLE raw.toy_visits (
    account text,
    day date,
    sku text,
    visits integer NOT NULL,
    CONSTRAINT sellerflow_toy_visits_key PRIMARY KEY (account, day, sku)
);
COMMENT ON TABLE raw.toy_visits IS 'How often each SKU''s page was visited on each UTC day.';

CREATE TABLE sellerflow.toy_loads (
    account text,
    day date,
    requested_at timestamptz,
    PRIMARY KEY (account, day, requested_at)
);
COMMENT ON TABLE sellerflow.toy_loads IS 'A log of loads. It is only here to show how bookkeeping is pruned.';

CREATE TABLE raw.amazon_fba_stock_daily (
    account text NOT NULL,
    pool text NOT NULL,
    date date NOT NULL,
    sku text NOT NULL,
    asin text,
    fnsku text,
    fulfillable bigint,
    inbound bigint,
    reserved bigint,
    unfulfillable bigint,
    total bigint,
    fulfillable_by_marketplace jsonb NOT NULL,
    CONSTRAINT sellerflow_amazon_fba_stock_daily_key PRIMARY KEY (account, date, pool, sku)
);
COMMENT ON TABLE raw.amazon_fba_stock_daily IS 'Stock in Amazon''s warehouses. One row for each pool, SKU and day on which it was read, so one day''s rows can be added up. A missing row or a null is unknown, not zero.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.pool IS 'The marketplaces that share this stock: EU, a country code, or an entry of fba_pools.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.date IS 'The UTC day. The row holds that day''s last reading.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.asin IS 'Amazon''s id of the product.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.fnsku IS 'The label on the goods. SKUs with the same label may report the same units.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.fulfillable IS 'Units that can be sold.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.inbound IS 'Units in shipments to Amazon that are announced, on their way or being received.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.reserved IS 'Units held for orders, moving between warehouses, or set aside for handling.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.unfulfillable IS 'Units that are damaged, defective or expired.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.total IS 'Amazon''s total. It includes inbound units, so it is not what can be sold.';
COMMENT ON COLUMN raw.amazon_fba_stock_daily.fulfillable_by_marketplace IS 'What each marketplace that lists the SKU reported as fulfillable. The other columns are from the one with the most.';

CREATE TABLE sellerflow.fba_pools (
    account text NOT NULL,
    marketplace text NOT NULL,
    pool text NOT NULL,
    read_at timestamptz NOT NULL,
    PRIMARY KEY (account, marketplace)
);
COMMENT ON TABLE sellerflow.fba_pools IS 'The pool in which each marketplace''s FBA stock was last read.';
COMMENT ON COLUMN sellerflow.fba_pools.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.fba_pools.marketplace IS 'The country code.';
COMMENT ON COLUMN sellerflow.fba_pools.pool IS 'The pool.';
COMMENT ON COLUMN sellerflow.fba_pools.read_at IS 'When that reading was requested.';

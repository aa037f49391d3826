CREATE TABLE raw.seller_sku_costs (
    account text COLLATE "C" NOT NULL,
    marketplace text COLLATE "C" NOT NULL,
    sku text COLLATE "C" NOT NULL,
    valid_from date NOT NULL,
    unit_cost numeric NOT NULL CHECK (unit_cost >= 0),
    currency text NOT NULL,
    precedence integer NOT NULL GENERATED ALWAYS AS (2 * (marketplace <> '')::integer + (account <> '')::integer) STORED,
    origin text NOT NULL DEFAULT '',
    changed_at timestamptz NOT NULL DEFAULT now(),
    CONSTRAINT sellerflow_seller_sku_costs_key PRIMARY KEY (sku, account, marketplace, valid_from)
);
COMMENT ON TABLE raw.seller_sku_costs IS 'What one unit of a SKU costs the seller, from a day on. Of the rows that apply to a sale, the highest precedence wins, and then the latest valid_from.';
COMMENT ON COLUMN raw.seller_sku_costs.account IS 'The account''s name in the settings. Empty if the cost holds for every account.';
COMMENT ON COLUMN raw.seller_sku_costs.marketplace IS 'The country code. Empty if the cost holds in every marketplace.';
COMMENT ON COLUMN raw.seller_sku_costs.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN raw.seller_sku_costs.valid_from IS 'The first day on which it holds. 1970-01-01 stands for all the past.';
COMMENT ON COLUMN raw.seller_sku_costs.unit_cost IS 'The cost of one unit.';
COMMENT ON COLUMN raw.seller_sku_costs.currency IS 'The currency of unit_cost.';
COMMENT ON COLUMN raw.seller_sku_costs.precedence IS '3 for one account''s marketplace, 2 for a marketplace, 1 for an account and 0 for a general cost.';
COMMENT ON COLUMN raw.seller_sku_costs.origin IS 'The file or query that it came from.';
COMMENT ON COLUMN raw.seller_sku_costs.changed_at IS 'When it was added or last corrected.';

CREATE FUNCTION sellerflow.unit_cost(account text, marketplace text, sku text, day date)
RETURNS TABLE (unit_cost numeric, currency text)
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT c.unit_cost, c.currency
    FROM raw.seller_sku_costs c
    WHERE c.sku = $3 AND (c.account = $1 OR c.account = '') AND (c.marketplace = $2 OR c.marketplace = '') AND c.valid_from <= $4
    ORDER BY c.precedence DESC, c.valid_from DESC
    LIMIT 1;
END;
COMMENT ON FUNCTION sellerflow.unit_cost IS 'The cost of a SKU that is sold on a day. No row if none is known.';

CREATE TABLE sellerflow.undated_costs (
    account text COLLATE "C" NOT NULL,
    marketplace text COLLATE "C" NOT NULL,
    sku text COLLATE "C" NOT NULL,
    unit_cost numeric NOT NULL,
    currency text NOT NULL,
    PRIMARY KEY (sku, account, marketplace)
);
COMMENT ON TABLE sellerflow.undated_costs IS 'The last cost that was given without a date. The same one again is no change, even after a dated cost has taken over.';
COMMENT ON COLUMN sellerflow.undated_costs.account IS 'As in raw.seller_sku_costs.';
COMMENT ON COLUMN sellerflow.undated_costs.marketplace IS 'As in raw.seller_sku_costs.';
COMMENT ON COLUMN sellerflow.undated_costs.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN sellerflow.undated_costs.unit_cost IS 'The cost of one unit.';
COMMENT ON COLUMN sellerflow.undated_costs.currency IS 'The currency of unit_cost.';

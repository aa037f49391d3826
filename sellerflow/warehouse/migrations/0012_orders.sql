CREATE TABLE raw.amazon_order_lines (
    account text NOT NULL,
    order_id text NOT NULL,
    line_number integer NOT NULL,
    marketplace text,
    purchased_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL,
    status text,
    item_status text,
    is_sale boolean NOT NULL GENERATED ALWAYS AS (
        coalesce(sales_channel, '') NOT ILIKE 'Non-Amazon%'
        AND coalesce(status, '') NOT ILIKE 'Cancel%'
        AND coalesce(item_status, '') NOT ILIKE 'Cancel%'
    ) STORED,
    sales_channel text,
    fulfillment_channel text,
    order_item_id text,
    sku text,
    asin text,
    product_name text,
    quantity integer,
    currency text,
    item_price numeric,
    item_tax numeric,
    shipping_price numeric,
    shipping_tax numeric,
    gift_wrap_price numeric,
    gift_wrap_tax numeric,
    item_promotion_discount numeric,
    ship_promotion_discount numeric,
    ship_country text,
    is_business_order boolean,
    changed_at timestamptz NOT NULL,
    CONSTRAINT sellerflow_amazon_order_lines_key PRIMARY KEY (account, order_id, line_number)
);
-- If it began with the account, Postgres could choose it to look up an order while the table has no statistics.
CREATE INDEX ON raw.amazon_order_lines (purchased_at);
COMMENT ON TABLE raw.amazon_order_lines IS 'One row for each line of an order, as it last stood. It holds no fees or refunds. Filter on is_sale before adding up sales.';
COMMENT ON COLUMN raw.amazon_order_lines.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.amazon_order_lines.order_id IS 'Amazon''s id of the order.';
COMMENT ON COLUMN raw.amazon_order_lines.line_number IS 'Tells the lines of an order apart, from 1. Two lines can be equal in everything else.';
COMMENT ON COLUMN raw.amazon_order_lines.marketplace IS 'The country code; GB, never UK. Null if sales_channel is no Amazon store that sellerflow knows.';
COMMENT ON COLUMN raw.amazon_order_lines.purchased_at IS 'When the order was placed.';
COMMENT ON COLUMN raw.amazon_order_lines.updated_at IS 'When Amazon last changed the order.';
COMMENT ON COLUMN raw.amazon_order_lines.status IS 'Amazon''s word for the order, such as Pending, Shipped or Cancelled.';
COMMENT ON COLUMN raw.amazon_order_lines.item_status IS 'Amazon''s word for this line, which can be cancelled alone.';
COMMENT ON COLUMN raw.amazon_order_lines.is_sale IS 'False for a cancelled line, and for goods that Amazon only ships for another shop. True for a pending line.';
COMMENT ON COLUMN raw.amazon_order_lines.sales_channel IS 'The store, such as Amazon.de. Non-Amazon marks goods that Amazon only ships.';
COMMENT ON COLUMN raw.amazon_order_lines.fulfillment_channel IS 'Who ships it: Amazon or Merchant.';
COMMENT ON COLUMN raw.amazon_order_lines.order_item_id IS 'Amazon''s id of the line, if the report has one.';
COMMENT ON COLUMN raw.amazon_order_lines.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN raw.amazon_order_lines.asin IS 'Amazon''s id of the product.';
COMMENT ON COLUMN raw.amazon_order_lines.product_name IS 'The title. Amazon can replace letters in it with ?, so never join on it.';
COMMENT ON COLUMN raw.amazon_order_lines.quantity IS 'Units ordered; usually 0 on a cancelled line.';
COMMENT ON COLUMN raw.amazon_order_lines.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN raw.amazon_order_lines.item_price IS 'The price of all the line''s units, before discounts. It includes VAT in Europe, and excludes tax in the US and Canada. Null while Amazon gives none.';
COMMENT ON COLUMN raw.amazon_order_lines.item_tax IS 'The tax on the goods, after discounts.';
COMMENT ON COLUMN raw.amazon_order_lines.shipping_price IS 'What the buyer is charged for delivery, before discounts.';
COMMENT ON COLUMN raw.amazon_order_lines.shipping_tax IS 'The tax on delivery.';
COMMENT ON COLUMN raw.amazon_order_lines.gift_wrap_price IS 'What the buyer is charged for gift wrap.';
COMMENT ON COLUMN raw.amazon_order_lines.gift_wrap_tax IS 'The tax on gift wrap.';
COMMENT ON COLUMN raw.amazon_order_lines.item_promotion_discount IS 'The discount on the goods, as a positive amount without VAT.';
COMMENT ON COLUMN raw.amazon_order_lines.ship_promotion_discount IS 'The discount on delivery, as a positive amount.';
COMMENT ON COLUMN raw.amazon_order_lines.ship_country IS 'The country that it goes to. No other part of the address is stored.';
COMMENT ON COLUMN raw.amazon_order_lines.is_business_order IS 'Whether the buyer is an Amazon Business customer.';
COMMENT ON COLUMN raw.amazon_order_lines.changed_at IS 'When the report that first gave the order as it is now was requested.';

COMMENT ON TABLE sellerflow.report_requests IS 'Every report asked of Amazon. One that is not closed is picked up by the next attempt or run.';
COMMENT ON COLUMN sellerflow.coverage.origin IS 'Where the day came from, such as v3 or import. cancelled marks a day that counts as empty until a second report confirms it.';

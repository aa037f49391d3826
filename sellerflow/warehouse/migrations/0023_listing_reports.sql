CREATE TABLE sellerflow.feed_listing_reports (
    account text NOT NULL,
    marketplace text NOT NULL,
    report_id text NOT NULL,
    requested_at timestamptz NOT NULL,
    ended boolean NOT NULL DEFAULT false,
    PRIMARY KEY (account, marketplace)
);

COMMENT ON TABLE sellerflow.feed_listing_reports IS 'The last listings report that a sender requested for each marketplace.';
COMMENT ON COLUMN sellerflow.feed_listing_reports.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_listing_reports.marketplace IS 'The country code.';
COMMENT ON COLUMN sellerflow.feed_listing_reports.report_id IS 'Amazon''s id.';
COMMENT ON COLUMN sellerflow.feed_listing_reports.requested_at IS 'When it was requested. What it shows can be hours older.';
COMMENT ON COLUMN sellerflow.feed_listing_reports.ended IS 'It has been used, or found useless.';

ALTER TABLE sellerflow.feed_items ADD COLUMN reported_revision integer;
COMMENT ON COLUMN sellerflow.feed_items.reported_revision IS 'If the last reading came from a listings report, the revision that the report was found good enough for.';
COMMENT ON COLUMN sellerflow.feed_items.read_at IS 'When the SKU was last read from Amazon. For a listings report, the start of its cache period. Null if it is to be read.';

ALTER TABLE sellerflow.feed_senders ADD COLUMN requeued bigint NOT NULL DEFAULT 0;
COMMENT ON COLUMN sellerflow.feed_senders.requeued IS 'Goes up when a release or an audit may have made a row sendable, so that a running sender looks for it.';

CREATE OR REPLACE FUNCTION sellerflow.feed_awaits_prices(
    owner text, stock_sku text, marketplaces text[], waiting_since timestamptz, moment timestamptz
) RETURNS boolean
LANGUAGE sql STABLE SECURITY DEFINER
RETURN EXISTS (
    SELECT FROM sellerflow.feed_items p
    WHERE p.account = owner COLLATE "C" AND p.kind = 'price' AND p.sku = stock_sku COLLATE "C"
        AND p.marketplace = ANY (marketplaces) AND (p.pending OR p.sending IS NOT NULL) AND NOT p.unlisted
        AND (p.wanted ? 'price' OR NOT sellerflow.feed_sale_ended(p.wanted, moment))
        -- Prices that never stop changing must not keep a restock back for ever.
        AND (p.held IS NULL AND waiting_since < moment - interval '1 hour' AND p.answered_at >= waiting_since) IS NOT TRUE
        -- If only the floor holds a cut, buyers pay more at the price on Amazon, so the SKU can go on sale at that.
        AND (
            p.held = p.below_floor AND p.sending IS NULL AND coalesce((p.wanted ->> 'price')::numeric, 0) <= least(p.baseline, p.live)
            AND sellerflow.feed_without_ended_sale(sellerflow.feed_on_amazon(p), moment) ->> 'sale_price' IS NULL
            -- A listings report does not show whether a sale is on.
            AND p.reported_revision IS NULL
        ) IS NOT TRUE
);

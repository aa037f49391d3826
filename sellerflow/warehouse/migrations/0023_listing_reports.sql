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

CREATE TABLE sellerflow.sources (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind text NOT NULL,
    owner text NOT NULL,
    product text NOT NULL,
    report text NOT NULL,
    first_seen_at timestamptz NOT NULL,
    tracked_from date NOT NULL,
    lost_reported_through date,
    last_good_at timestamptz,
    last_error text,
    last_error_at timestamptz,
    doubted_from date,
    retention_days integer,
    UNIQUE (kind, owner, product, report)
);
COMMENT ON TABLE sellerflow.sources IS 'One row for each stream of days that is pulled and judged.';
COMMENT ON COLUMN sellerflow.sources.id IS 'What coverage and requests refer to.';
COMMENT ON COLUMN sellerflow.sources.kind IS 'The job: ads or settlements.';
COMMENT ON COLUMN sellerflow.sources.owner IS 'Whose days they are. For ads, the profile id; for settlements, the account.';
COMMENT ON COLUMN sellerflow.sources.product IS 'For ads, SP, SB or SD. For settlements, the region and seller id.';
COMMENT ON COLUMN sellerflow.sources.report IS 'The report, such as campaigns.';
COMMENT ON COLUMN sellerflow.sources.first_seen_at IS 'When the source became known.';
COMMENT ON COLUMN sellerflow.sources.tracked_from IS 'The oldest day that counts as lost if it is never loaded.';
COMMENT ON COLUMN sellerflow.sources.lost_reported_through IS 'Lost days up to this one have been reported.';
COMMENT ON COLUMN sellerflow.sources.last_good_at IS 'When the newest good pull that reached yesterday was requested.';
COMMENT ON COLUMN sellerflow.sources.last_error IS 'Why the latest failed attempt failed.';
COMMENT ON COLUMN sellerflow.sources.last_error_at IS 'When it failed.';
COMMENT ON COLUMN sellerflow.sources.doubted_from IS 'Set while empty reports are not believed: the first day of the one that contradicted stored rows.';
COMMENT ON COLUMN sellerflow.sources.retention_days IS 'Set once Reporting v3 has said that it keeps fewer days than it documents.';

CREATE TABLE sellerflow.coverage (
    source_id integer NOT NULL REFERENCES sellerflow.sources,
    day date NOT NULL,
    requested_at timestamptz NOT NULL,
    origin text NOT NULL,
    PRIMARY KEY (source_id, day)
);
COMMENT ON TABLE sellerflow.coverage IS 'The days that have been loaded, with rows or without. A day that is not here is a gap.';
COMMENT ON COLUMN sellerflow.coverage.source_id IS 'The source.';
COMMENT ON COLUMN sellerflow.coverage.day IS 'The day, in the source''s time zone.';
COMMENT ON COLUMN sellerflow.coverage.requested_at IS 'When the report that gave this day was requested. An older report never replaces it.';
COMMENT ON COLUMN sellerflow.coverage.origin IS 'Where the day came from, such as v3 or import.';

CREATE TABLE sellerflow.ad_discoveries (
    account text PRIMARY KEY,
    succeeded_at timestamptz,
    error text
);
COMMENT ON TABLE sellerflow.ad_discoveries IS 'How the search for each account''s advertising profiles last went.';
COMMENT ON COLUMN sellerflow.ad_discoveries.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.ad_discoveries.succeeded_at IS 'When Amazon last listed the profiles.';
COMMENT ON COLUMN sellerflow.ad_discoveries.error IS 'Why the latest search failed, if it did.';

CREATE TABLE sellerflow.ad_profiles (
    profile_id text PRIMARY KEY,
    account text NOT NULL,
    marketplace text NOT NULL,
    currency text NOT NULL,
    timezone text NOT NULL,
    advertiser_type text NOT NULL,
    vanished_at timestamptz,
    advertiser_id text,
    advertiser_scope text,
    entity_id text
);
COMMENT ON TABLE sellerflow.ad_profiles IS 'Every advertising profile that was ever discovered. Each belongs to one account.';
COMMENT ON COLUMN sellerflow.ad_profiles.profile_id IS 'Amazon''s id.';
COMMENT ON COLUMN sellerflow.ad_profiles.account IS 'The account that pulls it.';
COMMENT ON COLUMN sellerflow.ad_profiles.marketplace IS 'The country code.';
COMMENT ON COLUMN sellerflow.ad_profiles.currency IS 'The currency of its reports.';
COMMENT ON COLUMN sellerflow.ad_profiles.timezone IS 'The zone in which its days begin and end.';
COMMENT ON COLUMN sellerflow.ad_profiles.advertiser_type IS 'seller or vendor, which decides the attribution window.';
COMMENT ON COLUMN sellerflow.ad_profiles.vanished_at IS 'Since when Amazon has stopped listing it.';
COMMENT ON COLUMN sellerflow.ad_profiles.advertiser_id IS 'The advertiser account that holds it on Reporting v1.';
COMMENT ON COLUMN sellerflow.ad_profiles.advertiser_scope IS 'A digest of the profiles that the login sees in that account.';
COMMENT ON COLUMN sellerflow.ad_profiles.entity_id IS 'Set where that account has several profiles in this country: what tells their rows apart.';

CREATE TABLE sellerflow.report_requests (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    api text NOT NULL,
    account text NOT NULL,
    purpose text NOT NULL,
    report_id text,
    source_ids integer[] NOT NULL,
    start_date date NOT NULL,
    end_date date NOT NULL,
    planned_at timestamptz NOT NULL,
    requested_at timestamptz NOT NULL,
    overrule boolean NOT NULL,
    replacements integer NOT NULL,
    bad_downloads integer NOT NULL DEFAULT 0,
    queue_time interval,
    outcome text,
    doubted_source_ids integer[] NOT NULL DEFAULT '{}',
    closed_at timestamptz,
    UNIQUE (api, report_id, source_ids, purpose),
    CHECK ((outcome IS NULL) = (closed_at IS NULL))
);
CREATE INDEX ON sellerflow.report_requests (source_ids, end_date);
CREATE INDEX ON sellerflow.report_requests (closed_at);
COMMENT ON TABLE sellerflow.report_requests IS 'Every ad report asked of Amazon. One that is not closed is picked up by the next attempt or run.';
COMMENT ON COLUMN sellerflow.report_requests.id IS 'The order of asking.';
COMMENT ON COLUMN sellerflow.report_requests.api IS 'The reporting API that holds it.';
COMMENT ON COLUMN sellerflow.report_requests.account IS 'The account whose credentials asked.';
COMMENT ON COLUMN sellerflow.report_requests.purpose IS 'load, or compare for a report that is only added up.';
COMMENT ON COLUMN sellerflow.report_requests.report_id IS 'Amazon''s id; null while a v1 request waits its turn.';
COMMENT ON COLUMN sellerflow.report_requests.source_ids IS 'The sources that it covers, in ascending order.';
COMMENT ON COLUMN sellerflow.report_requests.start_date IS 'Its first day.';
COMMENT ON COLUMN sellerflow.report_requests.end_date IS 'Its last day.';
COMMENT ON COLUMN sellerflow.report_requests.planned_at IS 'When its days were chosen, which decides whether it reaches yesterday.';
COMMENT ON COLUMN sellerflow.report_requests.requested_at IS 'When it was requested.';
COMMENT ON COLUMN sellerflow.report_requests.overrule IS 'Whether a person asked for these dates, so that an empty report is believed.';
COMMENT ON COLUMN sellerflow.report_requests.replacements IS 'How many stuck reports in a row came before it.';
COMMENT ON COLUMN sellerflow.report_requests.bad_downloads IS 'How often its file was damaged.';
COMMENT ON COLUMN sellerflow.report_requests.queue_time IS 'From request to completion, by Amazon''s timestamps.';
COMMENT ON COLUMN sellerflow.report_requests.outcome IS 'loaded, failed, gone, stuck, damaged, too large or superseded; null while open.';
COMMENT ON COLUMN sellerflow.report_requests.doubted_source_ids IS 'The sources for which it was empty and not believed.';
COMMENT ON COLUMN sellerflow.report_requests.closed_at IS 'When it got its outcome.';

CREATE TABLE raw.ad_spend_daily (
    account text NOT NULL,
    profile_id text NOT NULL,
    marketplace text NOT NULL,
    ad_product text NOT NULL,
    date date NOT NULL,
    campaign_id text NOT NULL,
    campaign_name text,
    currency text NOT NULL,
    impressions bigint,
    clicks bigint,
    cost numeric,
    purchases bigint,
    sales numeric,
    units bigint,
    CONSTRAINT sellerflow_ad_spend_daily_key PRIMARY KEY (profile_id, ad_product, date, campaign_id)
);
COMMENT ON TABLE raw.ad_spend_daily IS 'One row for each campaign and day with activity. Take spend totals from this table alone.';
COMMENT ON COLUMN raw.ad_spend_daily.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.ad_spend_daily.profile_id IS 'Amazon''s advertising profile.';
COMMENT ON COLUMN raw.ad_spend_daily.marketplace IS 'The country code; GB, never UK.';
COMMENT ON COLUMN raw.ad_spend_daily.ad_product IS 'SP (Sponsored Products), SB (Sponsored Brands) or SD (Sponsored Display).';
COMMENT ON COLUMN raw.ad_spend_daily.date IS 'The day, in the profile''s time zone.';
COMMENT ON COLUMN raw.ad_spend_daily.campaign_id IS 'Amazon''s id, unique within the profile.';
COMMENT ON COLUMN raw.ad_spend_daily.campaign_name IS 'The name when this day was last read.';
COMMENT ON COLUMN raw.ad_spend_daily.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN raw.ad_spend_daily.impressions IS 'Times shown.';
COMMENT ON COLUMN raw.ad_spend_daily.clicks IS 'Clicks.';
COMMENT ON COLUMN raw.ad_spend_daily.cost IS 'Spend.';
COMMENT ON COLUMN raw.ad_spend_daily.purchases IS 'Attributed orders, in the window of Amazon''s console: 7 days for a seller''s SP, otherwise 14.';
COMMENT ON COLUMN raw.ad_spend_daily.sales IS 'Attributed sales, in the same window.';
COMMENT ON COLUMN raw.ad_spend_daily.units IS 'Attributed units, in the same window.';

-- The reports below the campaign level. Their totals need not add up to the campaigns'.

CREATE TABLE raw.ad_groups_daily (
    account text NOT NULL,
    profile_id text NOT NULL,
    marketplace text NOT NULL,
    ad_product text NOT NULL,
    date date NOT NULL,
    campaign_id text NOT NULL,
    ad_group_id text NOT NULL,
    campaign_name text,
    ad_group_name text,
    currency text NOT NULL,
    impressions bigint,
    clicks bigint,
    cost numeric,
    purchases bigint,
    sales numeric,
    units bigint,
    CONSTRAINT sellerflow_ad_groups_daily_key
        PRIMARY KEY (profile_id, ad_product, date, campaign_id, ad_group_id)
);
COMMENT ON TABLE raw.ad_groups_daily IS 'One row for each ad group and day. Take spend totals from raw.ad_spend_daily.';

CREATE TABLE raw.ad_products_daily (
    account text NOT NULL,
    profile_id text NOT NULL,
    marketplace text NOT NULL,
    ad_product text NOT NULL,
    date date NOT NULL,
    campaign_id text NOT NULL,
    ad_group_id text NOT NULL,
    ad_id text NOT NULL,
    asin text NOT NULL,
    sku text NOT NULL,
    campaign_name text,
    ad_group_name text,
    currency text NOT NULL,
    impressions bigint,
    clicks bigint,
    cost numeric,
    purchases bigint,
    sales numeric,
    units bigint,
    CONSTRAINT sellerflow_ad_products_daily_key
        PRIMARY KEY (profile_id, ad_product, date, campaign_id, ad_group_id, ad_id, asin, sku)
);
COMMENT ON TABLE raw.ad_products_daily IS 'One row for each advertised product and day. Take spend totals from raw.ad_spend_daily.';

CREATE TABLE raw.ad_targeting_daily (
    account text NOT NULL,
    profile_id text NOT NULL,
    marketplace text NOT NULL,
    ad_product text NOT NULL,
    date date NOT NULL,
    campaign_id text NOT NULL,
    ad_group_id text NOT NULL,
    target_id text NOT NULL,
    campaign_name text,
    ad_group_name text,
    target text,
    match_type text,
    currency text NOT NULL,
    impressions bigint,
    clicks bigint,
    cost numeric,
    purchases bigint,
    sales numeric,
    units bigint,
    CONSTRAINT sellerflow_ad_targeting_daily_key
        PRIMARY KEY (profile_id, ad_product, date, campaign_id, ad_group_id, target_id)
);
COMMENT ON TABLE raw.ad_targeting_daily IS 'One row for each keyword or target and day. Take spend totals from raw.ad_spend_daily.';

CREATE TABLE raw.ad_search_terms_daily (
    account text NOT NULL,
    profile_id text NOT NULL,
    marketplace text NOT NULL,
    ad_product text NOT NULL,
    date date NOT NULL,
    campaign_id text NOT NULL,
    ad_group_id text NOT NULL,
    target_id text NOT NULL,
    search_term text NOT NULL,
    campaign_name text,
    ad_group_name text,
    target text,
    match_type text,
    currency text NOT NULL,
    impressions bigint,
    clicks bigint,
    cost numeric,
    purchases bigint,
    sales numeric,
    units bigint,
    CONSTRAINT sellerflow_ad_search_terms_daily_key
        PRIMARY KEY (profile_id, ad_product, date, campaign_id, ad_group_id, target_id, search_term)
);
COMMENT ON TABLE raw.ad_search_terms_daily IS 'One row for each search term and day. Take spend totals from raw.ad_spend_daily.';

CREATE TABLE raw.ad_placements_daily (
    account text NOT NULL,
    profile_id text NOT NULL,
    marketplace text NOT NULL,
    ad_product text NOT NULL,
    date date NOT NULL,
    campaign_id text NOT NULL,
    placement text NOT NULL,
    campaign_name text,
    currency text NOT NULL,
    impressions bigint,
    clicks bigint,
    cost numeric,
    purchases bigint,
    sales numeric,
    units bigint,
    CONSTRAINT sellerflow_ad_placements_daily_key
        PRIMARY KEY (profile_id, ad_product, date, campaign_id, placement)
);
COMMENT ON TABLE raw.ad_placements_daily IS 'One row for each campaign placement and day. Take spend totals from raw.ad_spend_daily.';

CREATE TABLE raw.ad_purchased_products_daily (
    account text NOT NULL,
    profile_id text NOT NULL,
    marketplace text NOT NULL,
    ad_product text NOT NULL,
    date date NOT NULL,
    campaign_id text NOT NULL,
    ad_group_id text NOT NULL,
    purchased_asin text NOT NULL,
    ad_group_name text,
    currency text NOT NULL,
    purchases bigint,
    sales numeric,
    units bigint,
    CONSTRAINT sellerflow_ad_purchased_products_daily_key
        PRIMARY KEY (profile_id, ad_product, date, campaign_id, ad_group_id, purchased_asin)
);
COMMENT ON TABLE raw.ad_purchased_products_daily IS 'One row for each purchased product and day. Take spend totals from raw.ad_spend_daily.';

-- A column means the same in every table, so it has one comment.
DO $$
DECLARE target record;
BEGIN
    FOR target IN
        WITH meanings (name, meaning) AS (
            SELECT attname::text, col_description(attrelid, attnum)
            FROM pg_attribute
            WHERE attrelid = 'raw.ad_spend_daily'::regclass AND attnum > 0
            UNION ALL
            VALUES
                ('ad_group_id', 'Amazon''s id of the ad group.'),
                ('ad_group_name', 'The ad group''s name when this day was last read.'),
                ('ad_id', 'Amazon''s id of the ad.'),
                ('asin', 'The advertised ASIN; empty for SB.'),
                ('sku', 'The advertised SKU; empty for SB and for vendors.'),
                ('target_id', 'Amazon''s id of the keyword or target.'),
                ('target', 'The keyword or targeting expression.'),
                ('match_type', 'The match type, as Amazon spells it; null for SD.'),
                ('search_term', 'What the shopper typed, cut at 500 characters; * where Amazon hides it.'),
                ('placement', 'Where the ad was shown, as Amazon spells it.'),
                ('purchased_asin', 'The ASIN that was bought.')
        )
        SELECT attrelid::regclass AS relation, name, meaning
        FROM pg_attribute
        JOIN meanings ON name = attname::text
        WHERE attrelid = ANY (ARRAY[
            'raw.ad_groups_daily', 'raw.ad_products_daily', 'raw.ad_targeting_daily',
            'raw.ad_search_terms_daily', 'raw.ad_placements_daily', 'raw.ad_purchased_products_daily'
        ]::regclass[])
    LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', target.relation, target.name, target.meaning);
    END LOOP;
END $$;

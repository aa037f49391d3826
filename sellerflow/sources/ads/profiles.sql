-- name: store
INSERT INTO sellerflow.ad_profiles AS p (profile_id, account, marketplace, currency, timezone, advertiser_type)
VALUES (%(profile_id)s, %(account)s, %(marketplace)s, %(currency)s, %(timezone)s, %(advertiser_type)s)
ON CONFLICT (profile_id) DO UPDATE
SET account = excluded.account, currency = excluded.currency, timezone = excluded.timezone,
    advertiser_type = excluded.advertiser_type, vanished_at = NULL
WHERE p.account <> ALL (%(keepers)s::text[]) OR p.vanished_at IS NOT NULL

-- name: mark_vanished
UPDATE sellerflow.ad_profiles SET vanished_at = %(now)s
WHERE account = %(account)s AND vanished_at IS NULL AND profile_id <> ALL (%(present)s::text[])

-- name: record_discovery
INSERT INTO sellerflow.ad_discoveries AS d (account, succeeded_at, error)
VALUES (%(account)s, %(succeeded_at)s, %(error)s)
ON CONFLICT (account) DO UPDATE
SET succeeded_at = coalesce(excluded.succeeded_at, d.succeeded_at), error = excluded.error

-- name: profiles
SELECT * FROM sellerflow.ad_profiles ORDER BY account, marketplace, profile_id

-- name: discoveries
SELECT account, succeeded_at, error FROM sellerflow.ad_discoveries

-- name: store_advertiser
UPDATE sellerflow.ad_profiles SET advertiser_id = %(id)s, advertiser_scope = %(scope)s, entity_id = %(entity_id)s
WHERE profile_id = %(profile_id)s AND account = %(account)s

-- name: store_skipped
UPDATE sellerflow.ad_profiles SET skipped_products = %(products)s WHERE profile_id = %(profile_id)s

-- name: stored
SELECT (SELECT currency FROM sellerflow.reporting) AS currency,
       coalesce(jsonb_object_agg(account, to_jsonb(s) - 'account'), '{}') AS accounts
FROM sellerflow.profit_settings s

-- name: store_currency
INSERT INTO sellerflow.reporting (currency) VALUES (%(currency)s)
ON CONFLICT (only_row) DO UPDATE SET currency = excluded.currency

-- name: clear_currency
DELETE FROM sellerflow.reporting

-- name: store_account
INSERT INTO sellerflow.profit_settings
SELECT * FROM jsonb_populate_record(NULL::sellerflow.profit_settings, %(row)s::jsonb)
ON CONFLICT (account) DO UPDATE
SET vat_rates = excluded.vat_rates, reclaims_fee_vat = excluded.reclaims_fee_vat, resellable_share = excluded.resellable_share

-- name: clear_account
DELETE FROM sellerflow.profit_settings WHERE account = %(account)s

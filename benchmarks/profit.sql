-- name: shop
-- Six stores and 2,000 SKUs. Each SKU has two costs, in dollars, so every row that sold needs a rate.
INSERT INTO sellerflow.reporting VALUES ('EUR');
INSERT INTO sellerflow.profit_settings VALUES ('eu', jsonb_build_object('DE', 0.19), true, 0.5);
INSERT INTO sellerflow.ad_profiles (profile_id, account, marketplace, currency, timezone, advertiser_type)
SELECT n, 'eu', (ARRAY['DE', 'FR', 'IT', 'ES', 'GB', 'SE'])[n], coalesce((ARRAY['GBP', 'SEK'])[n - 4], 'EUR'), 'Europe/Paris', 'seller'
FROM generate_series(1, 6) n;
INSERT INTO sellerflow.sources (kind, owner, product, report, first_seen_at, tracked_from)
SELECT 'ads', profile_id, product, report, {end}, {end} - 730
FROM sellerflow.ad_profiles, unnest(ARRAY['SP', 'SB', 'SD']) product, unnest(ARRAY['campaigns', 'products']) report;
INSERT INTO raw.seller_sku_costs (account, marketplace, sku, valid_from, unit_cost, currency)
SELECT '', '', 'SKU-' || n, valid_from, 3 + n % 500 / 100.0, 'USD'
FROM generate_series(0, 1999) n, unnest(ARRAY[date '1970-01-01', {end} - 200]) valid_from;
INSERT INTO raw.ecb_exchange_rates
SELECT currency, {end} - age, round((1 + random())::numeric, 4), {end} - age
FROM unnest(ARRAY['EUR', 'USD', 'GBP', 'SEK']) currency, generate_series(-1, 10000) age

-- name: day
-- An order has one item, and one in twenty is refunded. Sales lean towards the first SKUs and the first stores.
CREATE TEMPORARY TABLE sold ON COMMIT DROP AS
SELECT concat({day}, '-', n) AS id, n, marketplace, currency, 'SKU-' || floor(2000 * chance ^ 3) AS sku,
       CASE WHEN n % 20 = 0 THEN -1 ELSE 1 END AS sign
FROM (SELECT n, random() AS chance, (1 + floor(6 * random() ^ 2))::text AS profile_id FROM generate_series(1, {items}) n) orders
JOIN sellerflow.ad_profiles USING (profile_id)
ORDER BY n;
INSERT INTO raw.settlement_events (account, transaction_id, order_id, day, posted_at, transaction_type, status, marketplace,
    currency, amount, is_payout, release_transaction_id, first_seen_at, changed_at, fingerprint)
SELECT 'eu', id, id, {day}, {day} + time '00:00Z' + n * interval '23:59' / {items}, CASE sign WHEN 1 THEN 'Shipment' ELSE 'Refund' END,
       CASE n % 4 WHEN 1 THEN 'DEFERRED_RELEASED' ELSE 'RELEASED' END, marketplace, currency, sign * 16.36, false,
       CASE n % 4 WHEN 1 THEN 'release-' || id END, now(), now(), ''
FROM sold;
INSERT INTO raw.settlement_breakdowns (account, transaction_id, line_number, path, currency, amount)
SELECT 'eu', id, line, string_to_array(path, '>'), currency, sign * amount
FROM sold, (VALUES (1, 'Sales>ProductCharges', 20.00), (2, 'Sales>Tax', 3.80), (3, 'Expenses>AmazonFees', -7.44)) lines (line, path, amount)
ORDER BY n;
INSERT INTO raw.settlement_items (account, transaction_id, item_number, sku, quantity, currency, amount)
SELECT 'eu', id, 1, sku, 1, currency, sign * 16.36 FROM sold;
INSERT INTO raw.settlement_item_breakdowns (account, transaction_id, item_number, line_number, path, currency, amount)
SELECT 'eu', id, 1, line, string_to_array(path, '>'), currency, sign * amount
FROM sold, (VALUES
    (1, 'ProductCharges>OurPricePrincipal', 20.00), (2, 'Tax>OurPriceTax', 3.80), (3, 'AmazonFees>Commission>Base', -3.57),
    (4, 'AmazonFees>Commission>Tax', -0.67), (5, 'AmazonFees>FBAPerUnitFulfillmentFee', -3.20)
) lines (line, path, amount)
ORDER BY n;
INSERT INTO raw.ad_spend_daily (account, profile_id, marketplace, ad_product, date, campaign_id, currency, cost)
SELECT account, profile_id, marketplace, (ARRAY['SP', 'SP', 'SB', 'SD'])[1 + n % 4], {day}, n, currency, 12.50
FROM sellerflow.ad_profiles, generate_series(0, 19) n;
INSERT INTO raw.ad_products_daily (account, profile_id, marketplace, ad_product, date, campaign_id, ad_group_id, ad_id, asin, sku, currency, cost)
SELECT account, profile_id, marketplace, (ARRAY['SP', 'SP', 'SB', 'SD'])[1 + n % 4], {day}, n % 20, n % 20, n, n, 'SKU-' || n, currency, 2.40
FROM sellerflow.ad_profiles, generate_series(0, 99) n;
INSERT INTO sellerflow.settlement_days VALUES ('eu', {day}, {day} + 7);
INSERT INTO sellerflow.coverage SELECT id, {day}, {day} + 7, 'v3' FROM sellerflow.sources

-- name: totals_by_sku
SELECT sku, sum(units), sum(sales * exchange_rate), sum(advertising * exchange_rate), sum(profit * exchange_rate), bool_and(complete)
FROM analytics.profit_by_sku_daily
WHERE date BETWEEN {start} AND {end}
GROUP BY sku

-- name: totals_since
SELECT sku, sum(profit * exchange_rate) FROM analytics.profit_by_sku_daily WHERE date >= {start} GROUP BY sku

-- name: every_column
SELECT * FROM analytics.profit_by_sku_daily WHERE date BETWEEN {start} AND {end}

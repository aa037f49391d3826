-- name: currencies
SELECT DISTINCT currency FROM raw.seller_sku_costs WHERE account IN (%(account)s, '')

-- name: unmark
UPDATE sellerflow.feed_items SET below_floor = NULL
WHERE account = %(account)s AND kind = 'price' AND pending AND marketplace = ANY (%(marketplaces)s::text[]) AND below_floor IS NOT NULL

-- name: new_prices
-- A price is new if Amazon neither has it nor is about to. That is not known until the SKU has been read.
CREATE TEMPORARY TABLE new_prices ON COMMIT DROP AS
SELECT i.ctid AS row_id, i.marketplace, i.sku, unread, price, sale
FROM sellerflow.feed_items i, LATERAL (SELECT %(read_first)s AND NOT looked_up AND baseline IS NULL AS unread) r, LATERAL (
    SELECT
        CASE
            WHEN (wanted -> 'price' = coalesce(sending, known) -> 'price') IS NOT TRUE
                THEN nullif((wanted ->> 'price')::numeric, CASE WHEN sending IS NULL THEN baseline END)
        END AS price,
        CASE WHEN wanted ->> 'sale_price' IS NOT NULL AND NOT sellerflow.feed_sale_ended(wanted, %(now)s) THEN nullif(
            (wanted ->> 'sale_price')::numeric,
            (sellerflow.feed_without_ended_sale(sellerflow.feed_on_amazon(i) || coalesce(sending, '{}'), %(now)s) ->> 'sale_price')::numeric
        ) END AS sale
) new
WHERE i.account = %(account)s AND i.kind = 'price' AND i.pending AND i.marketplace = ANY (%(marketplaces)s::text[])
    AND NOT (released OR unlisted) AND (%(dry_run)s OR NOT unread) AND coalesce(price, sale) IS NOT NULL

-- name: stores
CREATE TEMPORARY TABLE stores ON COMMIT DROP AS
SELECT *, vat_rate / (1 + vat_rate) AS set_vat_share, CASE currency WHEN 'JPY' THEN 0 ELSE 2 END AS places, (
    -- The newest rate will do, so that a late pull does not turn the guard off.
    SELECT jsonb_object_agg(cost_currency, (
        SELECT rate FROM generate_series(0, 30) AS age, sellerflow.exchange_rate(cost_currency, s.currency, %(today)s - age)
        WHERE rate IS NOT NULL
        ORDER BY age
        LIMIT 1
    ))
    FROM unnest(%(cost_currencies)s::text[]) AS cost_currency
) AS rates
FROM jsonb_to_recordset(%(stores)s::jsonb) AS s (marketplace text, currency text, includes_tax boolean, vat_rate numeric)

-- name: recent_sales
-- VAT and commission are shares of what buyers paid.
CREATE TEMPORARY TABLE recent_sales ON COMMIT DROP AS
SELECT marketplace, sku,
    sum(CASE WHEN taxed THEN vat ELSE paid * coalesce(set_vat_share, 0) END) / sum(paid) AS vat_share,
    greatest(-sum(commission - reclaimed * commission_vat) / sum(paid), 0) AS commission_share,
    -- A fee with an unknown name is in `other`, which also holds the income that no line explains.
    greatest(-sum(other_fees + least(other, 0) - reclaimed * (other_fees_vat + other_vat)) / sum(units), 0) AS unit_fees
FROM sellerflow.posted_sums
JOIN stores USING (marketplace, currency),
    LATERAL (SELECT CASE WHEN includes_tax THEN sales_tax ELSE 0 END AS vat, %(reclaims_fee_vat)s::integer AS reclaimed) t,
    LATERAL (SELECT sales + promotions + vat AS paid) p
WHERE account = %(account)s AND day >= %(since)s AND kind = 'sale' AND sku <> ''
GROUP BY marketplace, sku
HAVING sum(paid) > 0 AND sum(sales + promotions) > 0 AND sum(units) > 0

-- name: analyze
-- Without statistics, the next statement could compare every price with every SKU.
ANALYZE new_prices (marketplace, sku), stores (marketplace), recent_sales (marketplace, sku)

-- name: mark
WITH usual AS MATERIALIZED (
    -- For a SKU that has not sold. Its category is unknown, so it gets the lowest commission, and no sound price is held.
    SELECT marketplace, min(nullif(commission_share, 0)) AS commission_share,
        percentile_disc(0.5) WITHIN GROUP (ORDER BY vat_share) AS vat_share
    FROM recent_sales
    GROUP BY marketplace
), losses AS MATERIALIZED (
    SELECT o.*, s.currency, includes_tax, c.unit_cost, c.currency AS cost_currency, terms.*, parts.*, floor
    FROM new_prices o
    JOIN stores s USING (marketplace)
    LEFT JOIN usual USING (marketplace)
    LEFT JOIN recent_sales own USING (marketplace, sku),
        sellerflow.unit_cost(%(account)s, o.marketplace, o.sku, %(today)s) c,
        LATERAL (
            SELECT round(c.unit_cost * (rates ->> c.currency)::numeric, places) AS cost, round(own.unit_fees, places) AS fees,
                coalesce(own.vat_share, set_vat_share, usual.vat_share, 0) AS vat_share,
                coalesce(own.commission_share, usual.commission_share, 0) AS commission_share
            OFFSET 0
        ) terms,
        -- A minimum commission on a tiny price could make the shares add up to 1.
        LATERAL (SELECT (cost + coalesce(fees, 0)) / greatest(1 - terms.vat_share - terms.commission_share, 0.1) AS exact OFFSET 0) break_even,
        LATERAL (SELECT round(exact * terms.commission_share, places) AS commission, round(exact * terms.vat_share, places) AS vat) parts,
        LATERAL (SELECT cost + commission + coalesce(fees, 0) + vat AS floor) total
    WHERE least(price, sale) < floor
)
UPDATE sellerflow.feed_items i
SET below_floor = concat(
    CASE WHEN price < floor THEN concat('price ', price, ' with sale price ' || sale) ELSE 'sale price ' || sale END,
    format(' is below its floor of %%s %%s = cost %%s', floor, currency, cost),
    CASE WHEN cost_currency <> currency THEN format(' (%%s %%s)', unit_cost, cost_currency) END,
    format(' + commission %%s (%%s%%%%)', commission, trim_scale(round(100 * commission_share, 1))),
    ' + other fees ' || fees,
    CASE WHEN includes_tax OR vat > 0 THEN format(' + VAT %%s (%%s%%%%)', vat, trim_scale(round(100 * vat_share / (1 - vat_share), 1))) END,
    CASE WHEN fees IS NULL THEN ', with no recent sale to show its own fees' END,
    CASE WHEN unread THEN ', unless Amazon has that price already' END
)
FROM losses
WHERE i.ctid = row_id

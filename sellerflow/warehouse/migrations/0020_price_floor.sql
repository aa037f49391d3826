ALTER TABLE sellerflow.feed_items ADD COLUMN below_floor text;
COMMENT ON COLUMN sellerflow.feed_items.below_floor IS 'For a new price that the last check found below its cost, fees and VAT, the sum in words.';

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
        ) IS NOT TRUE
);

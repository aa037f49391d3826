ALTER TABLE sellerflow.feed_accounts ADD COLUMN prices_as_of timestamptz;
ALTER TABLE sellerflow.feed_items ADD COLUMN repeated boolean NOT NULL DEFAULT false;

COMMENT ON COLUMN sellerflow.feed_accounts.prices_as_of IS 'The as_of of the last large snapshot that repeated most of the account''s prices.';
COMMENT ON COLUMN sellerflow.feed_items.repeated IS 'These prices were still true at the account''s prices_as_of.';
COMMENT ON COLUMN sellerflow.feed_items.as_of IS 'When the newest of those values was true at its source. For a price, ask feed_as_of.';

CREATE FUNCTION sellerflow.feed_as_of(item sellerflow.feed_items, prices_as_of timestamptz) RETURNS timestamptz
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(item.as_of, CASE WHEN item.repeated THEN prices_as_of END);
COMMENT ON FUNCTION sellerflow.feed_as_of IS 'A row''s as_of, counting the snapshots that repeated it without writing to it.';

CREATE OR REPLACE VIEW analytics.listings AS
SELECT
    i.account, i.sku, nullif(i.marketplace, '') AS marketplace, i.kind,
    i.wanted, sellerflow.feed_as_of(i, a.prices_as_of) AS wanted_as_of, nullif(l.origin, '') AS wanted_from, l.loaded_at AS wanted_at,
    nullif(sellerflow.feed_without_ended_sale(sellerflow.feed_certain(i.known), h.sent_at), '{}') AS accepted,
    h.sent_at AS accepted_sent_at, h.origin AS accepted_from,
    i.sending AS in_flight, s.feed_id,
    i.shown AS live, i.read_at AS live_at,
    coalesce(r.reason, CASE WHEN i.pending THEN 'sender' END) AS waits_for,
    CASE WHEN i.pending THEN i.since ELSE i.sending_since END AS waiting_since,
    CASE WHEN i.pending THEN i.held END AS held_because,
    i.refused,
    concat_ws('; ', i.refusal, (
        SELECT string_agg(DISTINCT concat_ws(' ', nullif(e.code, ''), e.message), '; ')
        FROM sellerflow.feed_issues e
        WHERE (e.account, e.kind, e.marketplace, e.sku) = (i.account, i.kind, i.marketplace, i.sku)
    )) AS amazon_says
FROM sellerflow.feed_items i
JOIN sellerflow.feed_accounts a USING (account)
JOIN sellerflow.feed_marks m USING (account)
LEFT JOIN sellerflow.feed_pauses p USING (account)
LEFT JOIN sellerflow.feed_loads l ON l.id = i.changed_in
LEFT JOIN sellerflow.feed_submissions s ON s.id = i.submission_id
LEFT JOIN LATERAL (
    SELECT h.sent_at, nullif(hl.origin, '') AS origin
    FROM sellerflow.feed_history h LEFT JOIN sellerflow.feed_loads hl ON hl.id = h.load_id
    WHERE (h.account, h.kind, h.marketplace, h.sku, h.outcome) = (i.account, i.kind, i.marketplace, i.sku, 'accepted')
    ORDER BY h.submission_id DESC
    LIMIT 1
) h ON true
CROSS JOIN LATERAL sellerflow.feed_reason(
    i, a.marketplaces, CASE WHEN p.paused_at IS NULL THEN a.mode ELSE 'paused' END, a.pilot_skus, a.read_first,
    a.max_stock_age, m.intact, false, now()
) r;

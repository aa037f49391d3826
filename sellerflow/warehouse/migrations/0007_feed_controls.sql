-- A publication for all tables makes Postgres refuse to change a row that has no primary key.
ALTER TABLE sellerflow.feed_deferrals ADD COLUMN id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;
ALTER TABLE sellerflow.feed_issues ADD COLUMN id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY;
COMMENT ON COLUMN sellerflow.feed_deferrals.id IS 'Identifies the deferral.';
COMMENT ON COLUMN sellerflow.feed_issues.id IS 'Identifies the issue.';

COMMENT ON COLUMN raw.ad_spend_daily.campaign_id IS 'Amazon''s id. An imported row that had none has name: and the campaign''s name.';

-- Sell-outs go as patches while an earlier submission is still unanswered.
DROP INDEX sellerflow.feed_submissions_one_intent;
CREATE UNIQUE INDEX feed_submissions_one_intent ON sellerflow.feed_submissions (account)
    WHERE state = 'intent' AND route = 'feed';

CREATE TABLE sellerflow.feed_accounts (
    account text COLLATE "C" PRIMARY KEY,
    token uuid NOT NULL DEFAULT gen_random_uuid(),
    generation bigint NOT NULL DEFAULT 0,
    written_by xid,
    written_in text,
    restored_at timestamptz,
    confirms_after timestamptz,
    marketplaces text[] NOT NULL DEFAULT '{}',
    every_marketplace text[] NOT NULL DEFAULT '{}',
    dropped text,
    dropped_at timestamptz,
    mode text NOT NULL DEFAULT 'live',
    pilot_skus text[],
    read_first boolean NOT NULL DEFAULT true,
    max_stock_age interval NOT NULL DEFAULT '2 hours'
);

COMMENT ON TABLE sellerflow.feed_accounts IS 'For each account, the marks that reveal a restore, and the settings of the last command that changed its feeds. An UPDATE by hand counts as a restore.';
COMMENT ON COLUMN sellerflow.feed_accounts.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_accounts.token IS 'Names the file in which each machine keeps the last generation that it saw.';
COMMENT ON COLUMN sellerflow.feed_accounts.generation IS 'Goes up with every transaction that changes the account''s feeds.';
COMMENT ON COLUMN sellerflow.feed_accounts.written_by IS 'The transaction that wrote this row. A restore writes the row in another.';
COMMENT ON COLUMN sellerflow.feed_accounts.written_in IS 'The ids of the database and table that this row was written in. A copy has others.';
COMMENT ON COLUMN sellerflow.feed_accounts.restored_at IS 'When a restore was last noticed.';
COMMENT ON COLUMN sellerflow.feed_accounts.confirms_after IS 'An older snapshot may have been sent and overtaken before that restore, so it confirms nothing.';
COMMENT ON COLUMN sellerflow.feed_accounts.marketplaces IS 'The account''s marketplaces.';
COMMENT ON COLUMN sellerflow.feed_accounts.every_marketplace IS 'Every marketplace that the account has had.';
COMMENT ON COLUMN sellerflow.feed_accounts.dropped IS 'The marketplaces whose unsent changes were last dropped because they had left, and how many.';
COMMENT ON COLUMN sellerflow.feed_accounts.dropped_at IS 'When that was.';
COMMENT ON COLUMN sellerflow.feed_accounts.mode IS 'The account''s feed_mode.';
COMMENT ON COLUMN sellerflow.feed_accounts.pilot_skus IS 'The account''s pilot_skus, if it has any.';
COMMENT ON COLUMN sellerflow.feed_accounts.read_first IS 'feeds.read_first.';
COMMENT ON COLUMN sellerflow.feed_accounts.max_stock_age IS 'feeds.max_stock_age.';

-- A backup from before this migration has no marks. Every load is written after the migration that made its table,
-- unless a restore wrote both: it fills feed_loads first, or all tables in one transaction.
INSERT INTO sellerflow.feed_accounts (account, marketplaces, every_marketplace, written_by, written_in)
SELECT
    account, codes, codes,
    CASE WHEN (SELECT min(age(xmin)) FROM sellerflow.feed_loads) >= (
        SELECT age(xmin) FROM sellerflow.migrations WHERE name = '0002_feeds'
    ) THEN NULL ELSE xid(pg_current_xact_id()) END,
    (SELECT oid FROM pg_database WHERE datname = current_database()) || '/' || 'sellerflow.feed_accounts'::regclass::oid
FROM (
    SELECT account, coalesce(array_agg(DISTINCT code) FILTER (WHERE code <> ''), '{}') AS codes
    FROM (
        SELECT account, coalesce(store, marketplace) AS code FROM sellerflow.feed_items
        UNION
        SELECT account COLLATE "C", marketplace COLLATE "C" FROM sellerflow.feed_submissions
    ) used
    GROUP BY account
) accounts;

CREATE TABLE sellerflow.feed_pauses (
    account text COLLATE "C" PRIMARY KEY,
    paused_at timestamptz NOT NULL
);

COMMENT ON TABLE sellerflow.feed_pauses IS 'The accounts for which nothing is sent until a person resumes them.';
COMMENT ON COLUMN sellerflow.feed_pauses.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_pauses.paused_at IS 'When the pause began.';

CREATE VIEW sellerflow.feed_marks AS
SELECT account, (
    xmin = written_by AND written_in = (SELECT oid FROM pg_database WHERE datname = current_database()) || '/' || tableoid
) IS TRUE AS intact
FROM sellerflow.feed_accounts;

COMMENT ON VIEW sellerflow.feed_marks IS 'Whether each account''s row in feed_accounts is the one that sellerflow wrote.';
COMMENT ON COLUMN sellerflow.feed_marks.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_marks.intact IS 'False if a restore or a copy put the row there.';

ALTER TABLE sellerflow.feed_loads
    ADD COLUMN origin text NOT NULL DEFAULT '',
    ADD COLUMN future_time timestamptz,
    ADD COLUMN named integer,
    ADD COLUMN expected integer,
    ADD COLUMN released_at timestamptz,
    ADD COLUMN undoes bigint;

COMMENT ON COLUMN sellerflow.feed_loads.origin IS 'The file''s name, or what else it came from.';
COMMENT ON COLUMN sellerflow.feed_loads.future_time IS 'The file''s modification time, if that was ever seen to lie in the future.';
COMMENT ON COLUMN sellerflow.feed_loads.named IS 'With zero_missing, how many SKUs it named.';
COMMENT ON COLUMN sellerflow.feed_loads.expected IS 'If that was suspiciously few, how many the last whole snapshot named.';
COMMENT ON COLUMN sellerflow.feed_loads.released_at IS 'When a person last passed changes of it that were held.';
COMMENT ON COLUMN sellerflow.feed_loads.undoes IS 'For an undo, the last load that it took back.';

ALTER TABLE sellerflow.feed_items
    ADD COLUMN changed_in bigint,
    ADD COLUMN earliest timestamptz,
    ADD COLUMN read_at timestamptz,
    ADD COLUMN shown jsonb,
    ADD COLUMN unlisted boolean NOT NULL DEFAULT false,
    ADD COLUMN restored boolean NOT NULL DEFAULT false,
    ADD COLUMN refused jsonb,
    ADD COLUMN refusal text,
    ADD COLUMN refused_at timestamptz,
    ADD COLUMN displaced jsonb,
    ADD COLUMN undone_at timestamptz;
CREATE INDEX feed_items_unusual ON sellerflow.feed_items (account) WHERE restored OR refused IS NOT NULL;

COMMENT ON COLUMN sellerflow.feed_items.changed_in IS 'The load that last changed wanted.';
COMMENT ON COLUMN sellerflow.feed_items.earliest IS 'If the quantity''s as_of is not certain, the earliest that it can be.';
COMMENT ON COLUMN sellerflow.feed_items.read_at IS 'When the SKU was last read from Amazon. Null if it is to be read.';
COMMENT ON COLUMN sellerflow.feed_items.shown IS 'What Amazon showed at the last reading, named as in wanted. A fulfillment_channel marks a SKU that was taken for FBA, and is to be read again.';
COMMENT ON COLUMN sellerflow.feed_items.unlisted IS 'The last reading found no listing, so its values wait.';
COMMENT ON COLUMN sellerflow.feed_items.restored IS 'It came from a backup, and neither a newer snapshot nor a person has confirmed it.';
COMMENT ON COLUMN sellerflow.feed_items.refused IS 'Fields taken out of wanted because Amazon rejected a message that held them.';
COMMENT ON COLUMN sellerflow.feed_items.refusal IS 'Amazon''s words on that.';
COMMENT ON COLUMN sellerflow.feed_items.refused_at IS 'When that was.';
COMMENT ON COLUMN sellerflow.feed_items.displaced IS 'What Amazon had accepted for fields that it then refused, and that have therefore left known.';
COMMENT ON COLUMN sellerflow.feed_items.undone_at IS 'When the row was last undone. An older snapshot adds no field to it.';
COMMENT ON COLUMN sellerflow.feed_items.looked_up IS 'The SKU was read from Amazon, and the guards have judged by that.';
COMMENT ON COLUMN sellerflow.feed_items.fba IS 'The last reading showed that only Amazon fulfils this SKU.';
COMMENT ON COLUMN sellerflow.feed_items.held_among IS 'For a hold on a snapshot as a whole, how many SKUs it was weighed against.';

-- Earlier readings took an incomplete listing for a listing, and a SKU with both channels for FBA. Only a SKU that an
-- audit found on sale is not read again, and an FBA SKU that showed a merchant quantity is no longer taken for one.
UPDATE sellerflow.feed_items
SET fba = fba AND coalesce(live, CASE WHEN live_at IS NULL THEN baseline END) IS NULL,
    looked_up = live IS NOT NULL AND finding IS DISTINCT FROM 'unknown' AND (looked_up OR sent_at IS NOT NULL),
    read_at = CASE WHEN live IS NOT NULL AND finding IS DISTINCT FROM 'unknown' THEN live_at END,
    changed_in = CASE WHEN pending THEN load_id END,
    -- A sell-out that was rejected or given up goes once more, now that no other field can spoil it.
    stopped = CASE WHEN wanted -> 'quantity' = '0' THEN NULL ELSE stopped END
WHERE kind <> 'listing';

CREATE TABLE sellerflow.feed_history (
    submission_id bigint NOT NULL,
    load_id bigint,
    sent_at timestamptz NOT NULL,
    released boolean NOT NULL,
    account text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    marketplace text COLLATE "C" NOT NULL,
    sku text COLLATE "C" NOT NULL,
    sent jsonb NOT NULL,
    before jsonb NOT NULL,
    outcome text CHECK (outcome IN ('accepted', 'unknown')),
    PRIMARY KEY (sku, marketplace, kind, account, submission_id)
);
CREATE INDEX ON sellerflow.feed_history (sent_at);

COMMENT ON TABLE sellerflow.feed_history IS 'Each change that went to Amazon and was not rejected. Resending the same values adds no row.';
COMMENT ON COLUMN sellerflow.feed_history.submission_id IS 'The submission that carried it.';
COMMENT ON COLUMN sellerflow.feed_history.load_id IS 'The load that it came from.';
COMMENT ON COLUMN sellerflow.feed_history.sent_at IS 'When it left.';
COMMENT ON COLUMN sellerflow.feed_history.released IS 'A person passed it, by a release or an undo.';
COMMENT ON COLUMN sellerflow.feed_history.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_history.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN sellerflow.feed_history.marketplace IS 'The country code. Empty for stock.';
COMMENT ON COLUMN sellerflow.feed_history.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN sellerflow.feed_history.sent IS 'The wanted values when it left.';
COMMENT ON COLUMN sellerflow.feed_history.before IS 'For stock and prices, what Amazon held until then, as far as that was known.';
COMMENT ON COLUMN sellerflow.feed_history.outcome IS 'accepted, unknown if it may or may not have been applied, or null while it is unanswered.';

CREATE FUNCTION sellerflow.feed_certain(known jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN known @? '$.* ? (@ == false)' THEN (
    SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(known) WHERE value <> 'false'
) ELSE known END;
COMMENT ON FUNCTION sellerflow.feed_certain IS 'Known values without those that are marked as unknown.';

CREATE FUNCTION sellerflow.feed_on_amazon(item sellerflow.feed_items) RETURNS jsonb
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN item.kind = 'listing' THEN '{}' ELSE
    coalesce(item.shown, '{}')
    || CASE WHEN item.kind = 'price' AND item.baseline IS NOT NULL THEN jsonb_build_object('price', item.baseline::text) ELSE '{}' END
    || sellerflow.feed_certain(coalesce(item.displaced, '{}') || item.known)
END;
COMMENT ON FUNCTION sellerflow.feed_on_amazon IS 'The stock or prices that Amazon last accepted, over those that it last showed.';

CREATE FUNCTION sellerflow.feed_sale_ended(offer jsonb, moment timestamptz) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE
    WHEN jsonb_typeof(offer -> 'sale_end') IS DISTINCT FROM 'string' THEN false
    WHEN length(offer ->> 'sale_end') = 10 THEN (offer ->> 'sale_end' || ' 24:00+00')::timestamptz <= moment
    ELSE (offer ->> 'sale_end')::timestamptz <= moment
END;
COMMENT ON FUNCTION sellerflow.feed_sale_ended IS 'Whether the end of a sale has passed. A bare date lasts to the end of that day in UTC.';

CREATE FUNCTION sellerflow.feed_without_ended_sale(offer jsonb, moment timestamptz) RETURNS jsonb
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN sellerflow.feed_sale_ended(offer, moment) THEN offer - '{sale_price,sale_start,sale_end}'::text[] ELSE offer END;
COMMENT ON FUNCTION sellerflow.feed_without_ended_sale IS 'A row''s known values can hold a sale that was left out of its message. This takes out any that has ended.';

-- It runs with its owner's rights, so that analytics.listings needs no grant on this schema.
CREATE FUNCTION sellerflow.feed_awaits_prices(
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
);
COMMENT ON FUNCTION sellerflow.feed_awaits_prices IS 'Whether a SKU has prices that must be answered before it comes back into stock.';

CREATE FUNCTION sellerflow.feed_reason(
    i sellerflow.feed_items, marketplaces text[], mode text, pilot_skus text[], read_first boolean,
    max_stock_age interval, intact boolean, unread_zeros_go boolean, moment timestamptz
) RETURNS TABLE (reason text, sendable jsonb)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT
        CASE
            WHEN NOT i.pending THEN CASE
                WHEN i.fba OR i.wanted ->> 'fulfillment_channel' <> 'DEFAULT' THEN 'fba'
                WHEN i.stopped = 'rejected' THEN 'rejected'
                WHEN i.sending IS NOT NULL THEN 'unanswered'
            END
            WHEN i.held IS NOT NULL THEN 'held'
            WHEN i.stopped = 'failed' THEN 'failed'
            WHEN i.unlisted AND i.looked_up THEN 'unlisted'
            WHEN i.restored OR NOT intact THEN 'restored'
            WHEN i.sku <> ALL (pilot_skus) THEN 'pilot'
            WHEN i.kind = 'price' AND sendable = '{}' THEN 'ended'
            WHEN i.kind = 'inventory' AND NOT i.wanted ? 'quantity' THEN 'snapshot'
            WHEN i.kind <> 'listing' AND NOT i.looked_up AND mode = 'live'
                -- Clearing one field of stock means sending the others again, so those must be read.
                AND (read_first OR i.unlisted OR was_fba OR (i.kind = 'inventory' AND i.wanted @? '$.* ? (@ == null)'))
                AND (unread_zeros_go AND i.wanted -> 'quantity' = '0' AND NOT was_fba) IS NOT TRUE THEN 'unread'
            ELSE coalesce(CASE
                WHEN i.kind <> 'inventory' THEN NULL
                -- Orders may have lowered a quantity since it was accepted, so the same one again would restore them.
                WHEN i.wanted -> 'quantity' = coalesce(i.sending, i.known) -> 'quantity'
                    AND stock_as_of <= coalesce(i.sending_as_of, i.known_as_of) THEN 'snapshot'
                WHEN i.wanted -> 'quantity' = '0' THEN NULL
                -- Old stock goes only if Amazon's was read in the last ten minutes, and ours is not higher.
                WHEN stock_as_of < moment - max_stock_age AND (
                    (i.wanted -> 'quantity')::numeric <= ALL (ARRAY[i.live, coalesce((i.sending -> 'quantity')::numeric, i.baseline)])
                    AND i.live_at >= moment - interval '10 minutes'
                ) IS NOT TRUE THEN 'old'
                WHEN (i.wanted -> 'quantity')::numeric > i.live AND stock_as_of <= i.live_at THEN 'snapshot'
                WHEN coalesce((i.sending -> 'quantity')::numeric, i.baseline) = 0
                    AND sellerflow.feed_awaits_prices(i.account, i.sku, marketplaces, i.since, moment) THEN 'price'
            END, nullif(mode, 'live'))
        END,
        sendable
    FROM (
        SELECT
            coalesce(i.earliest, (i.stamps ->> 'quantity')::timestamptz, i.as_of) AS stock_as_of,
            coalesce(i.shown ? 'fulfillment_channel', false) AS was_fba,
            CASE
                WHEN i.kind <> 'price' OR NOT sellerflow.feed_sale_ended(i.wanted, moment) THEN i.wanted
                -- The seller has cut short a sale of ours that may still be running.
                WHEN sellerflow.feed_without_ended_sale(coalesce(i.displaced, '{}') || coalesce(i.sending, i.known), moment)
                    ->> 'sale_end' IS NOT NULL
                    THEN i.wanted || '{"sale_price": null, "sale_start": null, "sale_end": null}'
                ELSE sellerflow.feed_without_ended_sale(i.wanted, moment)
            END AS sendable
    ) derived;
END;
COMMENT ON FUNCTION sellerflow.feed_reason IS 'Why a row does not go now, or null if nothing keeps it back, and the values that would go. mode is live, shadow, off or paused.';

CREATE VIEW analytics.listings AS
SELECT
    i.account, i.sku, nullif(i.marketplace, '') AS marketplace, i.kind,
    i.wanted, i.as_of AS wanted_as_of, nullif(l.origin, '') AS wanted_from, l.loaded_at AS wanted_at,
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

COMMENT ON VIEW analytics.listings IS 'For each SKU, marketplace and kind of feed: what is wanted, what Amazon has, and why they differ.';
COMMENT ON COLUMN analytics.listings.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN analytics.listings.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN analytics.listings.marketplace IS 'The country code. Null for stock, which an account''s marketplaces share.';
COMMENT ON COLUMN analytics.listings.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN analytics.listings.wanted IS 'The newest values, named as the columns of a feed file are.';
COMMENT ON COLUMN analytics.listings.wanted_as_of IS 'When they were true at their source.';
COMMENT ON COLUMN analytics.listings.wanted_from IS 'The file, query or undo that last changed them.';
COMMENT ON COLUMN analytics.listings.wanted_at IS 'When that was recorded.';
COMMENT ON COLUMN analytics.listings.accepted IS 'The values that Amazon last accepted.';
COMMENT ON COLUMN analytics.listings.accepted_sent_at IS 'When the last accepted change left, if that was in the last 90 days.';
COMMENT ON COLUMN analytics.listings.accepted_from IS 'The file, query or undo that it came from.';
COMMENT ON COLUMN analytics.listings.in_flight IS 'Values that have left, and that Amazon has not answered.';
COMMENT ON COLUMN analytics.listings.feed_id IS 'Amazon''s id of the feed that holds them.';
COMMENT ON COLUMN analytics.listings.live IS 'What Amazon showed at the last reading.';
COMMENT ON COLUMN analytics.listings.live_at IS 'When that reading was taken.';
COMMENT ON COLUMN analytics.listings.waits_for IS 'Why the wanted values are not accepted yet, as a code. Null if they are.';
COMMENT ON COLUMN analytics.listings.waiting_since IS 'When they began to wait.';
COMMENT ON COLUMN analytics.listings.held_because IS 'The words of the guard that holds them.';
COMMENT ON COLUMN analytics.listings.refused IS 'Fields that Amazon refused, and that are left out so that the rest can go.';
COMMENT ON COLUMN analytics.listings.amazon_says IS 'Amazon''s errors and warnings on the latest message, and on refused fields.';

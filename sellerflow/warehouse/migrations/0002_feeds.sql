CREATE TABLE sellerflow.feed_items (
    as_of timestamptz NOT NULL,
    since timestamptz NOT NULL,
    load_id bigint NOT NULL,
    revision integer NOT NULL DEFAULT 1,
    failures smallint NOT NULL DEFAULT 0,
    resend boolean NOT NULL DEFAULT false,
    released boolean NOT NULL DEFAULT false,
    fba boolean NOT NULL DEFAULT false,
    looked_up boolean NOT NULL DEFAULT false,
    pending boolean NOT NULL GENERATED ALWAYS AS (
        (wanted <> coalesce(sending, known) OR (resend AND sending IS NULL))
        AND stopped IS DISTINCT FROM 'rejected'
        AND (kind <> 'inventory' OR NOT (fba OR coalesce(wanted ->> 'fulfillment_channel', 'DEFAULT') <> 'DEFAULT'))
    ) STORED,
    account text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    marketplace text COLLATE "C" NOT NULL,
    sku text COLLATE "C" NOT NULL,
    wanted jsonb NOT NULL,
    known jsonb NOT NULL DEFAULT '{}',
    outcome text NOT NULL DEFAULT 'changed',
    store text COLLATE "C",
    stamps jsonb,
    known_as_of timestamptz,
    sending jsonb,
    sending_as_of timestamptz,
    sending_since timestamptz,
    submission_id bigint,
    sent_at timestamptz,
    answered_at timestamptz,
    resend_after timestamptz,
    baseline numeric,
    held text,
    held_at timestamptz,
    held_among integer,
    stopped text,
    rejected_at timestamptz,
    live numeric,
    live_at timestamptz,
    finding text,
    -- The SKU leads because it settles most comparisons, which a large load makes by the million.
    PRIMARY KEY (sku, marketplace, kind, account)
-- Every snapshot moves every row's as_of. With room on its own page, that touches no index.
) WITH (fillfactor = 50);
CREATE INDEX feed_items_open ON sellerflow.feed_items (marketplace)
    WHERE pending OR submission_id IS NOT NULL OR stopped IS NOT NULL OR finding IS NOT NULL;

COMMENT ON TABLE sellerflow.feed_items IS 'What is wanted on Amazon and what Amazon was told, a row for each SKU, kind and marketplace.';
COMMENT ON COLUMN sellerflow.feed_items.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_items.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN sellerflow.feed_items.marketplace IS 'The country code. Empty for stock, which an account''s marketplaces share.';
COMMENT ON COLUMN sellerflow.feed_items.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN sellerflow.feed_items.store IS 'For stock, a marketplace that lists the SKU, if one is known.';
COMMENT ON COLUMN sellerflow.feed_items.wanted IS 'The newest value of every field ever given. null clears a field on Amazon.';
COMMENT ON COLUMN sellerflow.feed_items.as_of IS 'When the newest of those values was true at its source.';
COMMENT ON COLUMN sellerflow.feed_items.stamps IS 'The as_of of each field that is older than that.';
COMMENT ON COLUMN sellerflow.feed_items.revision IS 'Goes up whenever wanted changes, so that a sender can tell that its message is out of date.';
COMMENT ON COLUMN sellerflow.feed_items.load_id IS 'The last load that said something new about this row.';
COMMENT ON COLUMN sellerflow.feed_items.outcome IS 'What that load did: changed, superseded (replaced unsent work), resent, unchanged or outdated.';
COMMENT ON COLUMN sellerflow.feed_items.pending IS 'Whether there is something to send.';
COMMENT ON COLUMN sellerflow.feed_items.since IS 'While pending, the time of the first unsent change.';
COMMENT ON COLUMN sellerflow.feed_items.known IS 'The values that Amazon last accepted. false marks a value that is unknown, and so differs from any other.';
COMMENT ON COLUMN sellerflow.feed_items.known_as_of IS 'The as_of of the values that Amazon last accepted.';
COMMENT ON COLUMN sellerflow.feed_items.sending IS 'What wanted was when the latest unanswered message was built.';
COMMENT ON COLUMN sellerflow.feed_items.sending_as_of IS 'The as_of of that message.';
COMMENT ON COLUMN sellerflow.feed_items.sending_since IS 'When that message''s change began to wait.';
COMMENT ON COLUMN sellerflow.feed_items.submission_id IS 'The submission that carries that message.';
COMMENT ON COLUMN sellerflow.feed_items.sent_at IS 'When a message for this row last left.';
COMMENT ON COLUMN sellerflow.feed_items.answered_at IS 'When the latest message that Amazon accepted or rejected had left.';
COMMENT ON COLUMN sellerflow.feed_items.resend IS 'Send every field, whether or not it differs.';
COMMENT ON COLUMN sellerflow.feed_items.resend_after IS 'Resend from the first snapshot that is newer than this.';
COMMENT ON COLUMN sellerflow.feed_items.baseline IS 'The price or quantity that the guards compare a new one with.';
COMMENT ON COLUMN sellerflow.feed_items.held IS 'Why a guard holds the change back.';
COMMENT ON COLUMN sellerflow.feed_items.held_at IS 'When the hold began.';
COMMENT ON COLUMN sellerflow.feed_items.held_among IS 'For a held zero, how many SKUs were in stock then.';
COMMENT ON COLUMN sellerflow.feed_items.released IS 'A person passed these values, so no guard holds them again.';
COMMENT ON COLUMN sellerflow.feed_items.failures IS 'How many submissions of these values have failed as a whole.';
COMMENT ON COLUMN sellerflow.feed_items.stopped IS 'rejected: Amazon refused these values. failed: they are out of attempts.';
COMMENT ON COLUMN sellerflow.feed_items.rejected_at IS 'When a rejection was last news: the first since an acceptance, or in a week, or any of a listing.';
COMMENT ON COLUMN sellerflow.feed_items.looked_up IS 'Before anything was sent, the SKU was read from Amazon and the guards judged by that.';
COMMENT ON COLUMN sellerflow.feed_items.fba IS 'The last reading showed that Amazon fulfils this SKU.';
COMMENT ON COLUMN sellerflow.feed_items.live IS 'The price or quantity at the last reading.';
COMMENT ON COLUMN sellerflow.feed_items.live_at IS 'When the listing was last read from Amazon.';
COMMENT ON COLUMN sellerflow.feed_items.finding IS 'What the last audit found: unknown, fba or drift.';

CREATE FUNCTION sellerflow.feed_agreed(known jsonb, sending jsonb) RETURNS jsonb
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (
    SELECT coalesce(jsonb_object_agg(key, CASE WHEN known -> key = sending -> key THEN value ELSE 'false' END), '{}')
    FROM jsonb_each(known || sending)
);
COMMENT ON FUNCTION sellerflow.feed_agreed IS 'What is still known when a message may or may not have been applied.';

CREATE TABLE sellerflow.feed_loads (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account text NOT NULL,
    kind text NOT NULL,
    from_source boolean NOT NULL,
    loaded_at timestamptz NOT NULL,
    newest_as_of timestamptz,
    items integer NOT NULL DEFAULT 0,
    superseded jsonb NOT NULL DEFAULT '{}'
);
CREATE INDEX ON sellerflow.feed_loads (account, kind, loaded_at);

COMMENT ON TABLE sellerflow.feed_loads IS 'Each snapshot that was recorded.';
COMMENT ON COLUMN sellerflow.feed_loads.id IS 'Identifies the load.';
COMMENT ON COLUMN sellerflow.feed_loads.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_loads.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN sellerflow.feed_loads.from_source IS 'Whether it came from the source in the settings.';
COMMENT ON COLUMN sellerflow.feed_loads.loaded_at IS 'When it was recorded.';
COMMENT ON COLUMN sellerflow.feed_loads.newest_as_of IS 'The newest as_of in it.';
COMMENT ON COLUMN sellerflow.feed_loads.items IS 'How many rows of feed_items it named.';
COMMENT ON COLUMN sellerflow.feed_loads.superseded IS 'How many unsent changes it replaced, by marketplace.';

CREATE TABLE sellerflow.feed_sources (
    account text NOT NULL,
    kind text NOT NULL,
    watched_since timestamptz NOT NULL,
    error text NOT NULL DEFAULT '',
    PRIMARY KEY (account, kind)
);

COMMENT ON TABLE sellerflow.feed_sources IS 'The sources named in the settings.';
COMMENT ON COLUMN sellerflow.feed_sources.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_sources.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN sellerflow.feed_sources.watched_since IS 'When the source was first seen. One that never loads is late from then.';
COMMENT ON COLUMN sellerflow.feed_sources.error IS 'Why the last attempt failed. Empty if it worked.';

CREATE TABLE sellerflow.feed_senders (
    account text PRIMARY KEY,
    turn bigint NOT NULL DEFAULT 1,
    throttles integer NOT NULL DEFAULT 0,
    not_before timestamptz,
    error text NOT NULL DEFAULT ''
);

COMMENT ON TABLE sellerflow.feed_senders IS 'What one sender of an account leaves for the next.';
COMMENT ON COLUMN sellerflow.feed_senders.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_senders.turn IS 'Goes up with each sender. Only the sender with the latest number may submit.';
COMMENT ON COLUMN sellerflow.feed_senders.throttles IS 'How many feeds in a row got a 429.';
COMMENT ON COLUMN sellerflow.feed_senders.not_before IS 'No feed is tried before this time.';
COMMENT ON COLUMN sellerflow.feed_senders.error IS 'What went wrong in the last run. Empty if nothing did.';

CREATE TABLE sellerflow.feed_submissions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account text NOT NULL,
    kind text NOT NULL,
    marketplace text NOT NULL,
    route text NOT NULL CHECK (route IN ('feed', 'patch')),
    state text NOT NULL CHECK (state IN ('intent', 'queued', 'done', 'failed', 'lost', 'unsent')),
    messages integer NOT NULL,
    skus text[],
    waiting_since timestamptz NOT NULL,
    submitted_at timestamptz NOT NULL,
    bucket_full_at timestamptz,
    feed_id text,
    adopted boolean NOT NULL DEFAULT false,
    bad_reports integer NOT NULL DEFAULT 0,
    finished_at timestamptz,
    accepted integer NOT NULL DEFAULT 0,
    rejected integer NOT NULL DEFAULT 0,
    detail text NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX feed_submissions_one_intent ON sellerflow.feed_submissions (account) WHERE state = 'intent';
CREATE INDEX ON sellerflow.feed_submissions (account) WHERE finished_at IS NULL;
CREATE INDEX ON sellerflow.feed_submissions (account, submitted_at);

COMMENT ON TABLE sellerflow.feed_submissions IS 'The ledger: every feed, and every small batch of Listings Items patches.';
COMMENT ON COLUMN sellerflow.feed_submissions.id IS 'Identifies the submission, in the order of sending.';
COMMENT ON COLUMN sellerflow.feed_submissions.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_submissions.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN sellerflow.feed_submissions.marketplace IS 'The marketplace that it was sent through.';
COMMENT ON COLUMN sellerflow.feed_submissions.route IS 'feed, or patch. Only feeds spend quota.';
COMMENT ON COLUMN sellerflow.feed_submissions.state IS 'intent: about to leave, or unanswered. queued: at Amazon. done. failed: FATAL, CANCELLED or refused. lost: its fate is unknown. unsent: throttled or never delivered.';
COMMENT ON COLUMN sellerflow.feed_submissions.messages IS 'How many messages it holds.';
COMMENT ON COLUMN sellerflow.feed_submissions.skus IS 'The SKU of each message, by messageId. Dropped when it finishes.';
COMMENT ON COLUMN sellerflow.feed_submissions.waiting_since IS 'When its oldest change began to wait.';
COMMENT ON COLUMN sellerflow.feed_submissions.submitted_at IS 'When it left.';
COMMENT ON COLUMN sellerflow.feed_submissions.bucket_full_at IS 'When createFeed''s token bucket would be full again if no other feed followed.';
COMMENT ON COLUMN sellerflow.feed_submissions.feed_id IS 'Amazon''s id.';
COMMENT ON COLUMN sellerflow.feed_submissions.adopted IS 'The answer was lost, and the id was matched by time and marketplace.';
COMMENT ON COLUMN sellerflow.feed_submissions.bad_reports IS 'How often its processing report could not be read.';
COMMENT ON COLUMN sellerflow.feed_submissions.finished_at IS 'When its result was stored.';
COMMENT ON COLUMN sellerflow.feed_submissions.accepted IS 'Messages that Amazon accepted. Accepted does not mean live.';
COMMENT ON COLUMN sellerflow.feed_submissions.rejected IS 'Messages that Amazon rejected.';
COMMENT ON COLUMN sellerflow.feed_submissions.detail IS 'What went wrong with it as a whole.';

CREATE TABLE sellerflow.feed_deferrals (
    account text NOT NULL,
    kind text NOT NULL,
    marketplace text NOT NULL,
    cause text NOT NULL CHECK (cause IN ('ceiling', 'quota', 'in flight', 'throttled')),
    deferred_at timestamptz NOT NULL,
    not_before timestamptz NOT NULL
);
CREATE INDEX ON sellerflow.feed_deferrals (account, deferred_at);

COMMENT ON TABLE sellerflow.feed_deferrals IS 'Work that was due and had to wait, once a run for each cause.';
COMMENT ON COLUMN sellerflow.feed_deferrals.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_deferrals.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN sellerflow.feed_deferrals.marketplace IS 'The country code. Empty for stock.';
COMMENT ON COLUMN sellerflow.feed_deferrals.cause IS 'ceiling: the burst limit. quota: spreading. in flight: too many unfinished feeds. throttled: Amazon''s 429.';
COMMENT ON COLUMN sellerflow.feed_deferrals.deferred_at IS 'When it was deferred.';
COMMENT ON COLUMN sellerflow.feed_deferrals.not_before IS 'The earliest next attempt.';

CREATE TABLE sellerflow.feed_issues (
    account text COLLATE "C" NOT NULL,
    kind text COLLATE "C" NOT NULL,
    marketplace text COLLATE "C" NOT NULL,
    sku text COLLATE "C" NOT NULL,
    submission_id bigint NOT NULL,
    severity text NOT NULL,
    code text NOT NULL,
    message text NOT NULL,
    attribute text NOT NULL,
    seen_at timestamptz NOT NULL
);
CREATE INDEX ON sellerflow.feed_issues (account, kind, marketplace, sku);

COMMENT ON TABLE sellerflow.feed_issues IS 'What Amazon said about the latest answered message for each SKU.';
COMMENT ON COLUMN sellerflow.feed_issues.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.feed_issues.kind IS 'inventory, price or listing.';
COMMENT ON COLUMN sellerflow.feed_issues.marketplace IS 'The country code. Empty for stock.';
COMMENT ON COLUMN sellerflow.feed_issues.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN sellerflow.feed_issues.submission_id IS 'The submission that carried the message.';
COMMENT ON COLUMN sellerflow.feed_issues.severity IS 'ERROR rejects the message. WARNING and INFO do not.';
COMMENT ON COLUMN sellerflow.feed_issues.code IS 'Amazon''s code, such as 19037.';
COMMENT ON COLUMN sellerflow.feed_issues.message IS 'Amazon''s words.';
COMMENT ON COLUMN sellerflow.feed_issues.attribute IS 'The attribute that Amazon blames, if any.';
COMMENT ON COLUMN sellerflow.feed_issues.seen_at IS 'When the answer was stored.';

CREATE FUNCTION sellerflow.feed_unblamed(item sellerflow.feed_items) RETURNS jsonb
LANGUAGE sql STABLE
RETURN CASE WHEN item.stopped IS DISTINCT FROM 'rejected' THEN item.wanted ELSE (
    SELECT jsonb_object_agg(key, kept) FILTER (WHERE kept <> 'false')
    FROM jsonb_each(item.wanted), LATERAL (
        SELECT CASE WHEN EXISTS (
            SELECT FROM sellerflow.feed_issues s
            WHERE (s.account, s.kind, s.marketplace, s.sku) = (item.account, item.kind, item.marketplace, item.sku)
                AND s.severity = 'ERROR' AND s.attribute = key
        ) THEN item.known -> key ELSE value END AS kept
    ) k
) END;
COMMENT ON FUNCTION sellerflow.feed_unblamed IS 'A listing''s wanted values without those that Amazon rejected it for, which would spoil every later change.';

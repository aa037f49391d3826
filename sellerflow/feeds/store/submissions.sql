-- name: fencing_token
SELECT turn AS fencing_token FROM sellerflow.feed_senders WHERE account = %(account)s FOR SHARE

-- name: quota_state
SELECT
    s.throttles, s.not_before, max(f.bucket_full_at) AS bucket_full_at,
    coalesce(array_agg(f.submitted_at) FILTER (WHERE f.id IS NOT NULL), '{}') AS submitted
FROM (SELECT) AS always
LEFT JOIN sellerflow.feed_senders s ON s.account = %(account)s
LEFT JOIN sellerflow.feed_submissions f
    ON f.account = %(account)s AND f.route = 'feed' AND f.state <> 'unsent' AND f.submitted_at >= %(since)s
GROUP BY 1, 2

-- name: unfinished
SELECT id, kind, marketplace, route, state, messages, submitted_at, feed_id, adopted
FROM sellerflow.feed_submissions
WHERE account = %(account)s AND finished_at IS NULL
ORDER BY id

-- name: skus
SELECT skus FROM sellerflow.feed_submissions WHERE id = %(id)s AND finished_at IS NULL

-- name: known_feeds
SELECT feed_id FROM sellerflow.feed_submissions WHERE account = %(account)s AND feed_id = ANY (%(feed_ids)s::text[])

-- name: store_intent
INSERT INTO sellerflow.feed_submissions
    (account, kind, marketplace, route, state, messages, skus, waiting_since, submitted_at, bucket_full_at)
VALUES (
    %(account)s, %(kind)s, %(via)s, %(route)s, 'intent', cardinality(%(skus)s::text[]), %(skus)s::text[],
    %(waiting_since)s, %(now)s, %(bucket_full_at)s
)
RETURNING id, kind, marketplace, route, state, messages, submitted_at, feed_id, adopted

-- name: mark_sending
WITH history AS (
    INSERT INTO sellerflow.feed_history (submission_id, load_id, sent_at, released, account, kind, marketplace, sku, sent, before)
    SELECT %(id)s, changed_in, %(now)s, released, account, kind, marketplace, sku,
        sellerflow.feed_without_ended_sale(wanted, %(now)s), sellerflow.feed_without_ended_sale(sellerflow.feed_on_amazon(i), %(now)s)
    FROM sellerflow.feed_items i
    WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])
        AND wanted <> coalesce(sending, known)
)
-- If an earlier message is unanswered, the new one repeats all its fields, so its answer no longer matters.
UPDATE sellerflow.feed_items i
SET known = CASE WHEN sending IS NULL THEN known ELSE sellerflow.feed_agreed(known, sending) END,
    baseline = coalesce((sending -> 'quantity')::numeric, baseline, (sending ->> 'price')::numeric),
    sending = wanted,
    sending_as_of = coalesce(
        (stamps ->> 'quantity')::timestamptz,
        sellerflow.feed_as_of(i, (SELECT prices_as_of FROM sellerflow.feed_accounts WHERE account = %(account)s))
    ),
    sending_since = since,
    submission_id = %(id)s
WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])

-- name: store_feed_id
WITH submission AS (
    UPDATE sellerflow.feed_submissions
    SET state = 'queued', feed_id = %(feed_id)s, adopted = %(adopted)s,
        submitted_at = greatest(submitted_at, %(answered_at)s)
    WHERE id = %(id)s AND (state = 'intent' OR (state = 'queued' AND NOT %(adopted)s))
    RETURNING account
)
UPDATE sellerflow.feed_senders SET throttles = 0, not_before = NULL WHERE account = (SELECT account FROM submission)

-- name: mark_unknown
UPDATE sellerflow.feed_items
SET known = sellerflow.feed_agreed(coalesce(sending, known), '{}'), since = CASE WHEN pending THEN since ELSE %(now)s END,
    sending = NULL, sending_as_of = NULL, sending_since = NULL, submission_id = NULL
WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])
    AND (submission_id = %(except_id)s::bigint) IS NOT TRUE

-- name: later_submission
SELECT id FROM sellerflow.feed_submissions WHERE account = %(account)s AND id > %(id)s LIMIT 1

-- name: count_bad_report
UPDATE sellerflow.feed_submissions SET bad_reports = bad_reports + 1 WHERE id = %(id)s RETURNING bad_reports

-- name: finish
UPDATE sellerflow.feed_submissions
SET state = %(state)s, finished_at = %(now)s, skus = NULL, accepted = %(accepted)s, rejected = %(rejected)s,
    detail = %(detail)s
WHERE id = %(id)s AND state = %(was)s

-- name: store_answers
-- Replace the SKUs' issues. That includes rows with a later message in flight, unless that one was answered first.
WITH answered AS (
    UPDATE sellerflow.feed_items
    SET answered_at = %(submitted_at)s
    WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])
        AND submission_id > %(id)s
    RETURNING sku
), current AS (
    SELECT sku FROM answered
    UNION ALL
    SELECT sku FROM sellerflow.feed_items
    WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])
        AND submission_id = %(id)s
), dropped AS (
    DELETE FROM sellerflow.feed_issues
    WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku IN (SELECT sku FROM current)
)
INSERT INTO sellerflow.feed_issues
SELECT %(account)s, %(kind)s, %(marketplace)s, sku, %(id)s, severity, code, message, attribute, %(now)s
FROM jsonb_to_recordset(%(issues)s::jsonb) AS issue (sku text, severity text, code text, message text, attribute text)
WHERE sku COLLATE "C" IN (SELECT sku FROM current)

-- name: resend_to_new_listings
-- A price or stock that was sent before its listing existed is sent again, in case Amazon did not keep it.
UPDATE sellerflow.feed_items i
SET resend = i.resend OR i.kind = 'price', resend_after = CASE WHEN i.kind = 'inventory' THEN %(now)s END,
    store = CASE WHEN i.kind = 'inventory' THEN coalesce(i.store, l.marketplace) END,
    since = CASE WHEN i.pending AND NOT i.unlisted THEN i.since ELSE %(now)s END,
    looked_up = i.looked_up AND NOT i.unlisted, unlisted = false
FROM sellerflow.feed_items l
WHERE l.account = %(account)s AND l.kind = 'listing' AND l.marketplace = %(marketplace)s AND l.submission_id = %(id)s
    AND l.sku = ANY (%(skus)s::text[]) AND l.sending ->> '$base' ^@ 'UPDATE'
    AND (l.known_as_of IS NULL OR l.known ->> '$base' = 'DELETE')
    AND i.account = l.account AND i.sku = l.sku AND i.kind IN ('price', 'inventory')
    AND i.marketplace IN (l.marketplace, '')

-- name: read_deleted_again
-- A listing was deleted, so read the SKU again: its price and stock may have no listing left to go to.
UPDATE sellerflow.feed_items i
SET looked_up = false, read_at = NULL
FROM sellerflow.feed_items l
WHERE l.account = %(account)s AND l.kind = 'listing' AND l.marketplace = %(marketplace)s AND l.submission_id = %(id)s
    AND l.sku = ANY (%(skus)s::text[]) AND l.sending ->> '$base' = 'DELETE'
    AND i.account = l.account AND i.sku = l.sku AND i.kind IN ('price', 'inventory')
    AND i.marketplace IN (l.marketplace, '')

-- name: store_status
-- Apply one status to the rows and their history. Returns the SKUs that are out of attempts.
WITH applied AS (
    UPDATE sellerflow.feed_history
    SET outcome = CASE WHEN %(status)s = 'accepted' THEN 'accepted' ELSE 'unknown' END
    WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])
        AND submission_id = %(id)s AND %(status)s NOT IN ('rejected', 'unsent')
), not_applied AS (
    DELETE FROM sellerflow.feed_history
    WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])
        AND submission_id = %(id)s AND %(status)s IN ('rejected', 'unsent')
), updated AS (
    UPDATE sellerflow.feed_items
    SET known = CASE %(status)s
            WHEN 'accepted' THEN CASE
                -- A zero that was sent without a reading could not clear a field, so the clearing stays pending.
                WHEN kind = 'inventory' AND shown IS NULL AND NOT sending ?& '{lead_time_days,restock_date}'
                    THEN jsonb_strip_nulls(sending)
                ELSE sending
            END
            WHEN 'lost' THEN sellerflow.feed_agreed(known, sending)
            WHEN 'failed' THEN sellerflow.feed_agreed(known, sending)
            ELSE known
        END,
        known_as_of = CASE WHEN %(status)s = 'accepted' THEN sending_as_of ELSE known_as_of END,
        baseline = CASE
            WHEN %(status)s = 'accepted'
                THEN coalesce((sending ->> 'price')::numeric, (sending -> 'quantity')::numeric, baseline)
            WHEN %(status)s IN ('lost', 'failed') THEN coalesce(baseline, (sending ->> 'price')::numeric)
            ELSE baseline
        END,
        resend = resend AND %(status)s NOT IN ('accepted', 'rejected'),
        finding = CASE WHEN %(status)s = 'accepted' THEN nullif(finding, 'drift') ELSE finding END,
        sent_at = CASE WHEN %(status)s = 'unsent' THEN sent_at ELSE %(submitted_at)s END,
        answered_at = CASE WHEN %(status)s IN ('accepted', 'rejected') THEN %(submitted_at)s ELSE answered_at END,
        since = CASE WHEN %(status)s IN ('accepted', 'rejected') THEN since ELSE sending_since END,
        failures = CASE
            WHEN %(status)s = 'accepted' THEN 0
            ELSE least(failures + (%(status)s = 'failed' AND wanted = sending)::integer, %(max_attempts)s)
        END,
        rejected_at = CASE
            WHEN %(status)s = 'accepted' THEN NULL
            WHEN %(status)s <> 'rejected' OR (kind <> 'listing' AND rejected_at > %(now)s - interval '7 days') THEN rejected_at
            ELSE %(now)s
        END,
        stopped = CASE
            WHEN wanted <> sending THEN NULL
            WHEN %(status)s = 'rejected' THEN 'rejected'
            -- A sell-out never runs out of attempts.
            WHEN %(status)s = 'failed' AND failures + 1 >= %(max_attempts)s AND wanted -> 'quantity' IS DISTINCT FROM '0'
                THEN 'failed'
        END,
        sending = NULL, sending_as_of = NULL, sending_since = NULL, submission_id = NULL
    WHERE account = %(account)s AND kind = %(kind)s AND marketplace = %(marketplace)s AND sku = ANY (%(skus)s::text[])
        AND submission_id = %(id)s
    RETURNING sku, stopped
)
SELECT sku FROM updated WHERE stopped = 'failed' ORDER BY sku

-- name: store_deferral
INSERT INTO sellerflow.feed_deferrals (account, kind, marketplace, cause, deferred_at, not_before)
VALUES (%(account)s, %(kind)s, %(marketplace)s, %(cause)s, %(now)s, %(not_before)s)

-- name: store_throttle
UPDATE sellerflow.feed_senders SET throttles = throttles + 1, not_before = %(not_before)s WHERE account = %(account)s

-- name: store_run_error
UPDATE sellerflow.feed_senders SET error = %(error)s WHERE account = %(account)s

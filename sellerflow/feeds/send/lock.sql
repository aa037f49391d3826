-- name: start_sender
-- Note when each configured source was first seen, and take the next fencing token.
WITH watched AS (
    INSERT INTO sellerflow.feed_sources (account, kind, watched_since)
    SELECT %(account)s, unnest(%(sources)s::text[]), %(now)s
    ON CONFLICT DO NOTHING
), sellouts AS (
    -- The last sender died or stalled while sending these zeros. Send them again, whether or not they arrived.
    UPDATE sellerflow.feed_items i
    SET known = sellerflow.feed_agreed(i.sending, '{}'), since = i.sending_since,
        sending = NULL, sending_as_of = NULL, sending_since = NULL, submission_id = NULL
    FROM sellerflow.feed_submissions s
    WHERE s.account = %(account)s AND s.finished_at IS NULL AND s.state = 'intent' AND s.kind = 'inventory'
        AND i.account = %(account)s AND i.submission_id = s.id AND i.wanted -> 'quantity' = '0'
)
INSERT INTO sellerflow.feed_senders AS s (account) VALUES (%(account)s)
ON CONFLICT (account) DO UPDATE SET turn = s.turn + 1
RETURNING turn AS fencing_token

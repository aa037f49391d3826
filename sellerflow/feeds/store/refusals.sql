-- name: rejected
-- This includes rows with a later message in flight. That message has the same bad field, so we do not wait for it.
SELECT i.sku, sent.values::text AS sent, i.wanted::text, i.known::text, coalesce(i.refused, '{}')::text AS refused,
    i.resend, i.submission_id = %(id)s AND i.wanted = i.sending AS latest
FROM sellerflow.feed_items i
LEFT JOIN sellerflow.feed_history h
    ON (h.account, h.kind, h.marketplace, h.sku, h.submission_id) = (i.account, i.kind, i.marketplace, i.sku, %(id)s)
CROSS JOIN LATERAL (SELECT CASE WHEN i.submission_id = %(id)s THEN i.sending ELSE h.sent END AS values) sent
WHERE i.account = %(account)s AND i.kind = %(kind)s AND i.marketplace = %(marketplace)s AND i.sku = ANY (%(skus)s::text[])
    AND i.submission_id >= %(id)s AND sent.values IS NOT NULL

-- name: retry
UPDATE sellerflow.feed_items i
SET wanted = r.wanted, refused = r.refused, resend = i.resend OR r.resend, revision = i.revision + 1,
    known = i.known - ARRAY(SELECT jsonb_object_keys(r.refused)),
    displaced = coalesce(i.displaced, '{}') || (
        SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(i.known) WHERE r.refused ? key
    ),
    refusal = CASE WHEN r.refused IS NOT NULL THEN r.refusal END,
    refused_at = CASE WHEN r.refused IS NOT NULL THEN %(now)s END,
    stopped = CASE WHEN r.refused IS NULL THEN i.stopped END
FROM jsonb_to_recordset(%(rows)s::jsonb) AS r (sku text, wanted jsonb, refused jsonb, resend boolean, refusal text)
WHERE i.account = %(account)s AND i.kind = %(kind)s AND i.marketplace = %(marketplace)s
    AND i.sku = r.sku COLLATE "C" AND i.sku = ANY (%(skus)s::text[])

-- name: of_orders
-- The OFFSET forces a lookup in the index, even during a first backfill, when the table has no statistics yet.
SELECT wanted.order_key, found.*
FROM unnest(%(orders)s::text[]) AS wanted (order_key),
LATERAL (
    SELECT transaction_id, posted_at, status, transaction_type, amount, shipment_id, refund_id,
           deferred_transaction_id, release_transaction_id, paired_transaction_id
    FROM raw.settlement_events
    WHERE coalesce(order_id, refund_id, shipment_id) = wanted.order_key AND account = %(account)s
      AND status IN ('RELEASED', 'DEFERRED', 'DEFERRED_RELEASED')
    OFFSET 0
) found
ORDER BY posted_at, transaction_id

-- name: store
UPDATE raw.settlement_events SET paired_transaction_id = pair.original
FROM unnest(%(ids)s::text[], %(originals)s::text[]) AS pair (release, original)
WHERE account = %(account)s AND transaction_id = pair.release

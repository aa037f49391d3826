-- name: copy
COPY sellerflow.feed_items (marketplace, sku, wanted, as_of, repeated, account, kind, load_id, changed_in, since)
FROM STDIN (FORMAT binary)

-- name: note
UPDATE sellerflow.feed_items i
SET looked_up = true,
    baseline = coalesce(CASE WHEN i.kind = 'price' THEN nullif(r.price, 0) ELSE r.quantity END, i.baseline),
    fba = i.kind = 'inventory' AND coalesce(r.fba, i.fba),
    store = CASE WHEN i.kind = 'inventory' THEN coalesce(r.store, i.store) END
FROM jsonb_to_recordset(%(readings)s::jsonb) AS r (sku text, store text, price numeric, quantity numeric, fba boolean)
WHERE i.account = %(account)s AND i.kind = %(kind)s AND i.marketplace = %(marketplace)s
    AND i.sku = r.sku COLLATE "C" AND i.sku = ANY (%(skus)s::text[])

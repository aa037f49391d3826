-- name: unknown
SELECT typed AS sku, (
    SELECT min(sku) FROM sellerflow.feed_items WHERE account = ANY (%(accounts)s::text[]) AND lower(sku) = lower(typed COLLATE "C")
) AS other_case
FROM unnest(%(skus)s::text[]) AS typed
WHERE NOT EXISTS (SELECT FROM sellerflow.feed_items WHERE account = ANY (%(accounts)s::text[]) AND sku = typed COLLATE "C")

-- name: selected
WITH selected AS NOT MATERIALIZED (
    SELECT i.*, i AS item
    FROM sellerflow.feed_items i
    WHERE account = %(account)s
        AND (%(kind)s::text IS NULL OR kind = %(kind)s)
        AND (%(marketplace)s::text IS NULL OR marketplace = %(marketplace)s)
        AND (%(skus)s::text[] IS NULL OR sku = ANY (%(skus)s::text[]))
)

-- name: last_load
SELECT max(changed_in) AS id FROM selected

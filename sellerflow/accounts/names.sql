-- name: names
SELECT name, seller, renamed_to, renamed_at FROM sellerflow.account_names ORDER BY name

-- name: has_source
SELECT FROM sellerflow.sources WHERE owner = %(name)s AND product = %(seller)s

-- name: register
WITH unused AS (
    DELETE FROM sellerflow.account_names WHERE name = ANY (%(unused)s::text[]) AND seller = %(seller)s AND renamed_to IS NULL
)
INSERT INTO sellerflow.account_names AS n (name, seller) VALUES (%(name)s, %(seller)s)
ON CONFLICT (name) DO UPDATE SET seller = excluded.seller, renamed_to = NULL, renamed_at = NULL
-- Do not undo a rename that was committed after the names were read.
WHERE n.seller <> excluded.seller OR n.renamed_to IS NULL

-- name: no_spend
-- The LIMIT forces one lookup in the primary key for each day, whatever the table's statistics say.
SELECT c.source_id, array_agg(c.day) AS days
FROM sellerflow.sources s
JOIN sellerflow.coverage c ON c.source_id = s.id AND c.day BETWEEN %(start)s AND %(end)s
LEFT JOIN LATERAL (
    SELECT true AS found FROM raw.ad_spend_daily
    WHERE profile_id = s.owner AND ad_product = s.product AND date = c.day AND cost <> 0
    LIMIT 1
) spend ON true
WHERE s.id = ANY (%(ids)s::integer[]) AND spend.found IS NULL
GROUP BY c.source_id

-- name: suspect
SELECT doubted_from IS NOT NULL OR EXISTS (
    SELECT FROM {table}
    WHERE profile_id = %(profile_id)s AND ad_product = %(product)s AND date = ANY (%(days)s) AND {main_metric} > 0
      AND date NOT IN (SELECT day FROM sellerflow.coverage WHERE source_id = %(source_id)s AND origin = 'import')
) AS suspect
FROM sellerflow.sources
WHERE id = %(source_id)s

-- name: flag_suspect_empty
WITH source AS (
    UPDATE sellerflow.sources SET doubted_from = coalesce(doubted_from, %(start)s) WHERE id = %(source_id)s
)
UPDATE sellerflow.report_requests
SET doubted_source_ids = array_remove(doubted_source_ids, %(source_id)s::integer) || %(source_id)s::integer
WHERE id = %(request_id)s

-- name: empty_twice
SELECT s.id
FROM sellerflow.sources s
JOIN sellerflow.report_requests r ON s.id = ANY (r.doubted_source_ids)
WHERE s.doubted_from IS NOT NULL AND r.closed_at > %(since)s
GROUP BY s.id
HAVING count(*) >= 2

-- name: clear_suspect_empty
UPDATE sellerflow.sources SET doubted_from = NULL WHERE id = %(source_id)s AND doubted_from <= %(end)s

-- name: old_rows
old.profile_id = %(profile_id)s AND old.ad_product = %(product)s AND old.date = ANY (%(days)s)

-- name: new_rows
-- Only Sponsored Brands has lifetime budgets, and Sponsored Display's reports name no type.
-- The OFFSET has each budget parsed once.
SELECT date, {named_stored_keys}, coalesce(currency, %(currency)s) AS currency, {labels}, {metrics}, amount AS budget,
       CASE WHEN amount IS NOT NULL THEN coalesce({budget_type}, CASE WHEN %(product)s <> 'SB' THEN 'daily' END) END
           AS budget_type,
       CASE WHEN amount IS NOT NULL THEN %(read_on)s::date END AS budget_read_on
FROM (
    SELECT *, {budget_amount} AS amount FROM staged WHERE source_id = %(source_id)s AND date = ANY (%(days)s) OFFSET 0
) staged

-- name: insert_if_none_stored
-- An insert in the order of the key is much quicker than the merge. The order matters only for speed, so it goes
-- by the day's last two bytes and the first key as one string of bytes, which sorts faster than a date and a text.
INSERT INTO {table} (account, profile_id, marketplace, ad_product, date, currency, {keys}, {values})
SELECT %(account)s, %(profile_id)s, %(marketplace)s, %(product)s, *
FROM (
    SELECT date, currency, {keys}, {values} FROM ({new_rows}) new
    ORDER BY substring(date_send(date) FROM 3) || textsend({first_key}), {keys}
) sorted
WHERE NOT EXISTS (SELECT FROM {table} old WHERE {old_rows})

-- name: merge
-- Only changed rows are written, because most rows of a nightly re-read are unchanged.
MERGE INTO {table} old
USING ({new_rows}) new
ON {old_rows} AND old.date = new.date AND {same_keys}
WHEN MATCHED AND (old.account, old.currency, {old_values}) IS DISTINCT FROM (%(account)s, new.currency, {updated_values})
    THEN UPDATE SET (account, currency, {values}) = (%(account)s, new.currency, {updated_values})
WHEN NOT MATCHED
    THEN INSERT (account, profile_id, marketplace, ad_product, date, currency, {keys}, {values})
    VALUES (%(account)s, %(profile_id)s, %(marketplace)s, %(product)s, new.date, new.currency, {new_keys}, {new_values})

-- name: delete_vanished
-- After the merge every staged row is stored, so the join is needed only if more are stored than staged.
DELETE FROM {table} old
WHERE (SELECT count(*) FROM {table} old WHERE {old_rows})
      > (SELECT count(*) FROM staged WHERE source_id = %(source_id)s AND date = ANY (%(days)s))
  AND {old_rows}
  AND NOT EXISTS (
      SELECT FROM (SELECT date, {named_stored_keys} FROM staged WHERE source_id = %(source_id)s) new
      WHERE new.date = old.date AND {same_keys}
  )

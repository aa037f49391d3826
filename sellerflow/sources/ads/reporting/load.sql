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

-- name: plan_for_bulk
-- Neither table has statistics for these rows yet, and a nested loop chosen on that guess takes quadratic time.
SET LOCAL enable_nestloop = off; SET LOCAL work_mem = '64MB'

-- name: delete_vanished
DELETE FROM {table} old
WHERE old.profile_id = %(profile_id)s AND old.ad_product = %(product)s AND old.date = ANY (%(days)s)
  AND NOT EXISTS (
      SELECT FROM (SELECT date, {staged_keys} FROM staged WHERE source_id = %(source_id)s) new
      WHERE new.date = old.date AND {same_keys}
  )

-- name: budget
-- A budget that is no positive number counts as not given, so that it cannot keep the spend from loading.
-- Only Sponsored Brands has lifetime budgets, and Sponsored Display's reports name no type.
, max(budget::numeric) FILTER (WHERE budget ~ %(positive)s) AS budget,
max(coalesce(substring(lower(budget_type) FROM '^(daily|lifetime)'), CASE WHEN %(product)s <> 'SB' THEN 'daily' END))
    FILTER (WHERE budget ~ %(positive)s) AS budget_type,
max(%(read_on)s::date) FILTER (WHERE budget ~ %(positive)s) AS budget_read_on

-- name: merge
-- Only changed rows are written, because most rows of a nightly re-read are unchanged.
MERGE INTO {table} old
USING (
    SELECT date, {staged_keys}, coalesce(max(currency), %(currency)s) AS currency, {labels}, {metrics}
           {budget}
    FROM staged
    WHERE source_id = %(source_id)s AND date = ANY (%(days)s)
    GROUP BY date, {grouped_keys}
) new
ON old.profile_id = %(profile_id)s AND old.ad_product = %(product)s AND old.date = ANY (%(days)s)
   AND old.date = new.date AND {same_keys}
WHEN MATCHED AND (old.account, old.currency, {old_values}) IS DISTINCT FROM (%(account)s, new.currency, {updated_values})
    THEN UPDATE SET (account, currency, {values}) = (%(account)s, new.currency, {updated_values})
WHEN NOT MATCHED
    THEN INSERT (account, profile_id, marketplace, ad_product, date, currency, {keys}, {values})
    VALUES (%(account)s, %(profile_id)s, %(marketplace)s, %(product)s, new.date, new.currency, {new_keys}, {new_values})

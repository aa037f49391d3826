-- name: merge
-- A stored rate never gives way to an earlier day's, so an outdated copy of the file undoes nothing.
INSERT INTO raw.ecb_exchange_rates (currency, date, per_euro, rate_date)
SELECT rate.key, day.date, rate.value::numeric, day.rate_date
FROM json_to_recordset(%(days)s::json) AS day (date date, rate_date date, rates json), json_each_text(day.rates) rate
WHERE NOT EXISTS (
    SELECT FROM raw.ecb_exchange_rates stored
    WHERE stored.currency = rate.key AND stored.date = day.date
      AND (stored.rate_date > day.rate_date OR (stored.rate_date = day.rate_date AND stored.per_euro = rate.value::numeric))
    -- This keeps the look-up on the index, whatever the planner believes of a table that this statement is filling.
    OFFSET 0
)
ON CONFLICT (currency, date) DO UPDATE SET per_euro = excluded.per_euro, rate_date = excluded.rate_date

-- name: end_suspended
-- The euro has a row for every publication. A currency that a later publication left out is carried no further.
DELETE FROM raw.ecb_exchange_rates carried
WHERE rate_date < date
  AND rate_date < (SELECT rate_date FROM raw.ecb_exchange_rates WHERE currency = 'EUR' AND date = carried.date)

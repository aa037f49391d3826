-- name: newest
-- Only the newest publication is carried to the table's last day.
SELECT max(rate_date) AS day, array_agg(currency) AS currencies
FROM raw.ecb_exchange_rates
WHERE date = (SELECT max(date) FROM raw.ecb_exchange_rates WHERE currency = 'EUR')
HAVING count(*) > 0

-- name: rates_on
SELECT wanted.currency, rate, stored.rate_date
FROM unnest(%(currencies)s::text[]) wanted (currency)
CROSS JOIN sellerflow.exchange_rate(wanted.currency, %(target)s, %(day)s)
LEFT JOIN raw.ecb_exchange_rates stored ON stored.currency = wanted.currency AND stored.date = %(day)s
ORDER BY 1

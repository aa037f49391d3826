CREATE TABLE raw.ecb_exchange_rates (
    currency text NOT NULL,
    date date NOT NULL,
    per_euro numeric NOT NULL CHECK (per_euro > 0),
    rate_date date NOT NULL,
    CONSTRAINT sellerflow_ecb_exchange_rates_key PRIMARY KEY (currency, date)
);
COMMENT ON TABLE raw.ecb_exchange_rates IS 'The European Central Bank''s reference rates. One row for each currency and calendar day that has a rate.';
COMMENT ON COLUMN raw.ecb_exchange_rates.currency IS 'The currency''s code. EUR is listed too, and AED and SAR follow from their pegs to the dollar.';
COMMENT ON COLUMN raw.ecb_exchange_rates.date IS 'The day for which the rate is used.';
COMMENT ON COLUMN raw.ecb_exchange_rates.per_euro IS 'How many units of the currency one euro buys.';
COMMENT ON COLUMN raw.ecb_exchange_rates.rate_date IS 'The day on which the rate was published: date itself, or up to seven days earlier if date has no rate of its own.';

-- It runs with its owner's rights, so that a role that may read only the views can call it through them.
CREATE FUNCTION sellerflow.exchange_rate(from_currency text, to_currency text, day date)
RETURNS TABLE (rate numeric) LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 1
BEGIN ATOMIC
    SELECT CASE WHEN from_currency = to_currency THEN 1 ELSE trim_scale(round(
        (SELECT per_euro FROM raw.ecb_exchange_rates WHERE currency = to_currency AND date = day)
        / (SELECT per_euro FROM raw.ecb_exchange_rates WHERE currency = from_currency AND date = day), 12
    )) END;
END;
COMMENT ON FUNCTION sellerflow.exchange_rate IS 'One row: what an amount of that day is multiplied by. It is 1 for equal currencies, and null if either has no rate.';

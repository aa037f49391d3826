-- The settings that views need.

CREATE TABLE sellerflow.reporting (
    currency text NOT NULL,
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);
COMMENT ON TABLE sellerflow.reporting IS 'The setting reporting_currency, as the latest run found it. Empty while it is not set.';
COMMENT ON COLUMN sellerflow.reporting.currency IS 'The currency that exchange_rate converts to.';
COMMENT ON COLUMN sellerflow.reporting.only_row IS 'Always true, so that there is at most one row.';

CREATE TABLE sellerflow.profit_settings (
    account text PRIMARY KEY,
    vat_rates jsonb NOT NULL,
    reclaims_fee_vat boolean NOT NULL,
    resellable_share numeric NOT NULL
);
COMMENT ON TABLE sellerflow.profit_settings IS 'Each account''s profit settings, as the latest run found them. An account with the defaults has no row.';
COMMENT ON COLUMN sellerflow.profit_settings.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.profit_settings.vat_rates IS 'By country code, the VAT inside prices on which Amazon calculates none, as a fraction.';
COMMENT ON COLUMN sellerflow.profit_settings.reclaims_fee_vat IS 'Whether the VAT on fees counts as tax, and not as a cost.';
COMMENT ON COLUMN sellerflow.profit_settings.resellable_share IS 'The share of refunded goods whose cost is given back.';

-- Two rules that the public views share with the sums below. Loads use these copies, because a user may replace a public view.

CREATE VIEW sellerflow.store_zones AS
SELECT DISTINCT ON (account, marketplace) account, marketplace, timezone
FROM sellerflow.ad_profiles
WHERE advertiser_type = 'seller'
ORDER BY account, marketplace, vanished_at IS NOT NULL, profile_id;
COMMENT ON VIEW sellerflow.store_zones IS 'The zone in which each marketplace''s days begin and end. One that is not here uses UTC.';
COMMENT ON COLUMN sellerflow.store_zones.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.store_zones.marketplace IS 'The country code.';
COMMENT ON COLUMN sellerflow.store_zones.timezone IS 'The time zone of the seller''s advertising profile.';

-- A release is known by either link, or by the match that a load made.
CREATE VIEW sellerflow.accrued_events AS
SELECT *
FROM raw.settlement_events event
WHERE NOT is_payout
  AND (deferred_transaction_id IS NULL OR status IN ('DEFERRED', 'DEFERRED_RELEASED'))
  AND NOT EXISTS (
      SELECT FROM raw.settlement_events original
      WHERE original.account = event.account
        AND original.release_transaction_id = event.transaction_id
        AND original.release_transaction_id <> original.transaction_id
  )
  AND paired_transaction_id IS NULL;
COMMENT ON VIEW sellerflow.accrued_events IS 'Each amount once, when it was first posted, released or not. Payouts are left out.';

-- With both columns, the planner takes this index for the look-up above even before the table has statistics.
CREATE INDEX sellerflow_settlement_events_release ON raw.settlement_events (release_transaction_id, account)
WHERE release_transaction_id IS NOT NULL;
DROP INDEX IF EXISTS raw.settlement_events_release_transaction_id_idx;

-- Amazon's money by SKU and day. Adding up a month's lines in every query would take seconds, so the sums are stored.
-- No setting, cost or rate goes into them, so changing one of those restates history without a rebuild.

CREATE TABLE sellerflow.posted_sums (
    account text NOT NULL,
    day date NOT NULL,
    marketplace text NOT NULL,
    date date NOT NULL,
    currency text NOT NULL,
    sku text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    taxed boolean NOT NULL,
    timezone text NOT NULL,
    units bigint NOT NULL,
    sales numeric NOT NULL,
    promotions numeric NOT NULL,
    sales_tax numeric NOT NULL,
    withheld_tax numeric NOT NULL,
    commission numeric NOT NULL,
    fees numeric NOT NULL,
    other_fees numeric NOT NULL,
    storage numeric NOT NULL,
    reimbursements numeric NOT NULL,
    other numeric NOT NULL,
    commission_vat numeric NOT NULL,
    fees_vat numeric NOT NULL,
    other_fees_vat numeric NOT NULL,
    storage_vat numeric NOT NULL,
    other_vat numeric NOT NULL,
    PRIMARY KEY (account, day, marketplace, date, currency, sku, kind, taxed)
);
CREATE INDEX ON sellerflow.posted_sums (date, account, marketplace, currency);
CREATE STATISTICS sellerflow.posted_sums_days (ndistinct) ON date, account, marketplace, currency FROM sellerflow.posted_sums;
COMMENT ON TABLE sellerflow.posted_sums IS 'The accrued transactions without ProductAdsPayment, added up. The signed columns from sales to other add up to their amounts, without commission and other_fees, which are parts of fees. Triggers keep it current.';
COMMENT ON COLUMN sellerflow.posted_sums.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.posted_sums.day IS 'The UTC day whose listing holds the transactions. A day is rebuilt whole.';
COMMENT ON COLUMN sellerflow.posted_sums.marketplace IS 'The country code; empty if Amazon names no known store.';
COMMENT ON COLUMN sellerflow.posted_sums.date IS 'The day on which they were posted, in timezone.';
COMMENT ON COLUMN sellerflow.posted_sums.currency IS 'The currency of the amounts in this row; empty if it is not known.';
COMMENT ON COLUMN sellerflow.posted_sums.sku IS 'The seller''s SKU; empty for money that names none.';
COMMENT ON COLUMN sellerflow.posted_sums.kind IS 'sale, refund, reimbursement, tax or other, by the type of the transactions.';
COMMENT ON COLUMN sellerflow.posted_sums.taxed IS 'Whether Amazon calculated tax on these items.';
COMMENT ON COLUMN sellerflow.posted_sums.timezone IS 'The zone that date was worked out in.';
COMMENT ON COLUMN sellerflow.posted_sums.units IS 'Goods sold, or on a refund the goods refunded. Never negative.';
COMMENT ON COLUMN sellerflow.posted_sums.sales IS 'Goods, delivery and gift wrap. It excludes VAT if taxed, and otherwise includes it.';
COMMENT ON COLUMN sellerflow.posted_sums.promotions IS 'Discounts that the seller paid for.';
COMMENT ON COLUMN sellerflow.posted_sums.sales_tax IS 'The tax that buyers paid on sales and promotions.';
COMMENT ON COLUMN sellerflow.posted_sums.withheld_tax IS 'What Amazon kept of that, to pay it itself.';
COMMENT ON COLUMN sellerflow.posted_sums.commission IS 'Fees that are a share of the price, with their VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.fees IS 'commission, other_fees, and what Amazon kept of the buyer''s payment for delivery and gift wrap, with their VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.other_fees IS 'The other known fees, such as fulfilment, with their VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.storage IS 'Storage fees, with their VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.reimbursements IS 'What Amazon paid for lost or damaged goods, less what it took back.';
COMMENT ON COLUMN sellerflow.posted_sums.other IS 'Unknown fees with their VAT, and whatever no line explains.';
COMMENT ON COLUMN sellerflow.posted_sums.commission_vat IS 'The part of commission that is VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.fees_vat IS 'The part of fees that is VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.other_fees_vat IS 'The part of other_fees that is VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.storage_vat IS 'The part of storage that is VAT.';
COMMENT ON COLUMN sellerflow.posted_sums.other_vat IS 'The part of other that is VAT.';

CREATE FUNCTION sellerflow.line_name(path text[]) RETURNS text LANGUAGE sql STABLE
RETURN regexp_replace(lower(replace(array_to_string(path, '>'), ' ', '')) || '>', '^(refunded)?(sales|expenses)>', '');
COMMENT ON FUNCTION sellerflow.line_name IS 'A breakdown''s path, such as amazonfees>commission>tax>. Amazon''s spaces vary, and only a transaction''s own lines begin with Sales or Expenses.';

CREATE FUNCTION sellerflow.line_kind(name text) RETURNS text LANGUAGE sql IMMUTABLE
RETURN CASE
    WHEN name ~ 'storage(fee|billing|renewal)' THEN 'storage'
    WHEN name ~ 'reimbursement>' THEN 'reimbursements'
    WHEN name ~ '(^|>)((refund)?commission|referralfee|shippinghb|digitalservicesfee(fba)?)>' THEN 'commission'
    WHEN name ~ '(^|>)(shipping|giftwrap)chargeback>' THEN 'chargebacks'
    WHEN name ~ '(^|>)(fbaper(unit|order)fulfillmentfee|fbaweightbasedfee|(fixed|variable)closingfee|peritemfee|subscription(fee)?)>'
      OR name ~ '^(amazon|fba)fees>((base|tax|promo)>)?$' THEN 'other_fees'
    WHEN name ~ 'marketplacefacilitator(tax|vat)|lowvaluegoodstax' THEN 'withheld_tax'
    WHEN name ~ 'fees?>' THEN 'unknown_fees'
    WHEN name ~ '^((productcharges|shipping|giftwrap|promorebates)>)?(ourprice|shipping|giftwrap)?tax(discount)?>' THEN 'sales_tax'
    WHEN name ~ '^(promorebates|(ourprice|shipping)discount)>' THEN 'promotions'
    WHEN name ~ '^(productcharges|(ourprice)?principal)>' THEN 'goods'
    WHEN name ~ '^(shipping|giftwrap)(principal)?>' THEN 'delivery'
    WHEN name ~ '>tax>$' THEN 'unknown_fees'
END;
COMMENT ON FUNCTION sellerflow.line_kind IS 'What a line with this line_name is; null if nothing is known. The first match wins, so Tax under a fee is part of that fee.';

-- The settings keep the plan on the indexes while the tables have no statistics, as in a first backfill.
CREATE FUNCTION sellerflow.rebuild_posted_sums(of_account text, of_day date) RETURNS void LANGUAGE plpgsql
SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan SET work_mem = '64MB' AS $$
BEGIN
    DELETE FROM sellerflow.posted_sums WHERE account = of_account AND day = of_day;

    WITH events AS MATERIALIZED (
        SELECT transaction_id, marketplace, currency, coalesce(amount, 0) AS amount, posted_at,
               coalesce(timezone, 'UTC') AS timezone, lower(replace(coalesce(transaction_type, ''), ' ', '')) AS type
        FROM sellerflow.accrued_events
        LEFT JOIN sellerflow.store_zones USING (account, marketplace)
        WHERE account = of_account AND day = of_day
    ), parts AS MATERIALIZED (
        -- A part with a path is a line of an item, and one without is the item's total. Item 0 is the rest of the transaction.
        SELECT e.transaction_id, e.marketplace, e.currency, e.posted_at, e.timezone, e.type, part.*
        FROM events e, LATERAL (
            WITH item_lines AS (
                SELECT item_number, path, amount FROM raw.settlement_item_breakdowns
                WHERE account = of_account AND transaction_id = e.transaction_id AND (currency <> e.currency) IS NOT TRUE
            ), items AS (
                SELECT item_number, sku, quantity, coalesce(
                    CASE WHEN (currency <> e.currency) IS NOT TRUE THEN amount END,
                    (SELECT sum(amount) FROM item_lines WHERE item_number = item.item_number), 0
                ) AS total
                FROM raw.settlement_items item
                WHERE account = of_account AND transaction_id = e.transaction_id
            ), rest AS (
                -- If one item has the whole amount, the transaction's own lines are that item's.
                SELECT CASE WHEN count(*) = 1 AND sum(total) = e.amount THEN min(item_number) ELSE 0 END AS item_number,
                       e.amount - coalesce(sum(total), 0) AS total
                FROM items
            ), own_lines AS (
                SELECT path, amount FROM raw.settlement_breakdowns
                WHERE account = of_account AND transaction_id = e.transaction_id AND (currency <> e.currency) IS NOT TRUE
                  AND e.amount IS DISTINCT FROM (SELECT sum(amount) FROM item_lines)
            )
            SELECT item_number, sku, quantity, NULL::text[] AS path, total AS amount FROM items
            UNION ALL SELECT item_number, NULL, NULL, path, amount FROM item_lines
            UNION ALL SELECT item_number, NULL, NULL, NULL, total FROM rest WHERE total <> 0
            UNION ALL SELECT item_number, NULL, NULL, path, amount FROM rest, own_lines
            UNION ALL
            -- The own lines repeat the items' money, often in less detail. So each item's line comes off the own line
            -- that holds it. If none does although they add up to the amount, it comes off its own kind.
            SELECT rest.item_number, NULL, NULL, coalesce(whole.path, line.path), -line.amount
            FROM rest, item_lines line
            LEFT JOIN LATERAL (
                SELECT path FROM own_lines WHERE starts_with(sellerflow.line_name(line.path), sellerflow.line_name(path))
                ORDER BY length(sellerflow.line_name(path)) DESC LIMIT 1
            ) whole ON true
            WHERE EXISTS (SELECT FROM own_lines)
              AND (whole.path IS NOT NULL OR e.amount = (SELECT sum(amount) FROM own_lines))
        ) part
        WHERE e.type <> 'productadspayment'
    ), paths AS MATERIALIZED (
        SELECT path AS known_path, sellerflow.line_kind(name) AS line, name LIKE '%>tax>' AS is_vat
        FROM (SELECT DISTINCT path FROM parts) found, sellerflow.line_name(path) name
    ), items AS (
        SELECT marketplace, currency, posted_at, timezone, type, max(abs(quantity)) AS quantity, count(path) > 0 AS has_lines,
               -- Amazon puts a backslash before a quotation mark in a transaction's SKU, and nowhere else. No real SKU
               -- has 500 characters, and one that does not fit in an index must not make the whole day fail.
               left(replace(max(sku), E'\\"', '"'), 500) AS sku,
               sum(amount) FILTER (WHERE line = 'goods') AS goods,
               sum(amount) FILTER (WHERE line IN ('goods', 'delivery')) AS sales,
               sum(amount) FILTER (WHERE line = 'promotions') AS promotions,
               sum(amount) FILTER (WHERE line = 'sales_tax') AS sales_tax,
               sum(amount) FILTER (WHERE line = 'withheld_tax') AS withheld_tax,
               sum(amount) FILTER (WHERE line = 'commission') AS commission,
               sum(amount) FILTER (WHERE line IN ('commission', 'chargebacks', 'other_fees')) AS fees,
               sum(amount) FILTER (WHERE line = 'other_fees') AS other_fees,
               sum(amount) FILTER (WHERE line = 'storage') AS storage,
               sum(amount) FILTER (WHERE line = 'reimbursements') AS reimbursements,
               sum(amount) FILTER (WHERE line = 'unknown_fees') AS unknown_fees,
               sum(CASE WHEN path IS NULL THEN amount WHEN line IS NOT NULL THEN -amount END) AS unexplained,
               sum(amount) FILTER (WHERE is_vat AND line = 'commission') AS commission_vat,
               sum(amount) FILTER (WHERE is_vat AND line IN ('commission', 'chargebacks', 'other_fees')) AS fees_vat,
               sum(amount) FILTER (WHERE is_vat AND line = 'other_fees') AS other_fees_vat,
               sum(amount) FILTER (WHERE is_vat AND line = 'storage') AS storage_vat,
               sum(amount) FILTER (WHERE is_vat AND line = 'unknown_fees') AS other_vat
        -- A retrocharge is tax on an earlier order, whatever its lines are called.
        FROM parts LEFT JOIN paths ON known_path = path AND type NOT LIKE '%retrocharge%'
        GROUP BY transaction_id, item_number, marketplace, currency, posted_at, timezone, type
    )
    INSERT INTO sellerflow.posted_sums
    SELECT of_account, of_day, coalesce(marketplace, ''), (posted_at AT TIME ZONE timezone)::date,
           coalesce(currency, ''), coalesce(sku, ''), kind, (sales_tax <> 0 OR withheld_tax <> 0) IS TRUE, timezone,
           -- An item that has only fees, or a refund of delivery alone, states a quantity although no goods moved.
           coalesce(sum(quantity) FILTER (WHERE CASE type
               WHEN 'shipment' THEN goods >= 0 OR NOT has_lines
               WHEN 'refund' THEN goods < 0 OR NOT has_lines
               WHEN '' THEN goods > 0
           END), 0),
           coalesce(sum(sales), 0), coalesce(sum(promotions), 0),
           coalesce(sum(sales_tax), 0) + coalesce(sum(unexplained) FILTER (WHERE kind = 'tax'), 0), coalesce(sum(withheld_tax), 0),
           coalesce(sum(commission), 0), coalesce(sum(fees), 0), coalesce(sum(other_fees), 0), coalesce(sum(storage), 0),
           coalesce(sum(reimbursements), 0) + coalesce(sum(unexplained) FILTER (WHERE kind = 'reimbursement'), 0),
           coalesce(sum(unknown_fees), 0) + coalesce(sum(unexplained) FILTER (WHERE kind NOT IN ('reimbursement', 'tax')), 0),
           coalesce(sum(commission_vat), 0), coalesce(sum(fees_vat), 0), coalesce(sum(other_fees_vat), 0),
           coalesce(sum(storage_vat), 0), coalesce(sum(other_vat), 0)
    FROM items, LATERAL (
        SELECT CASE
            WHEN type IN ('shipment', '') THEN 'sale'
            WHEN type ~ 'retrocharge' THEN 'tax'
            WHEN type ~ 'refund|chargeback|guaranteeclaim' THEN 'refund'
            WHEN type ~ 'reimbursement' THEN 'reimbursement'
            ELSE 'other'
        END AS kind OFFSET 0
    ) transaction
    GROUP BY 3, 4, 5, 6, 7, 8, 9;
END $$;
COMMENT ON FUNCTION sellerflow.rebuild_posted_sums IS 'Works out the rows of sellerflow.posted_sums for one account and UTC day.';

SELECT count(sellerflow.rebuild_posted_sums(account, day)) FROM (SELECT DISTINCT account, day FROM raw.settlement_events) stored;
ANALYZE sellerflow.posted_sums;

-- Whoever changes an input notes the days that it touches, and those days are rebuilt when that transaction commits.
-- The first note locks the account until then, so each writer sees all that the one before it did.

CREATE TABLE sellerflow.touched_days (
    owner text NOT NULL,
    day date NOT NULL,
    PRIMARY KEY (owner, day)
);
COMMENT ON TABLE sellerflow.touched_days IS 'The days of sellerflow.posted_sums that the current transaction will rebuild. It is empty outside one.';
COMMENT ON COLUMN sellerflow.touched_days.owner IS 'The account. It has another name here, because a rename notes days under the former name too.';
COMMENT ON COLUMN sellerflow.touched_days.day IS 'The UTC day.';

CREATE FUNCTION sellerflow.rebuild_touched_day() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' AS $$
BEGIN
    DELETE FROM sellerflow.touched_days WHERE owner = NEW.owner AND day = NEW.day;
    PERFORM sellerflow.rebuild_posted_sums(NEW.owner, NEW.day);
    RETURN NULL;
END $$;
COMMENT ON FUNCTION sellerflow.rebuild_touched_day IS 'Rebuilds a day that was noted in sellerflow.touched_days.';

CREATE CONSTRAINT TRIGGER sellerflow_rebuild AFTER INSERT ON sellerflow.touched_days
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION sellerflow.rebuild_touched_day();

CREATE FUNCTION sellerflow.note_changed_transactions() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' SET enable_seqscan = off SET jit = off AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        INSERT INTO sellerflow.touched_days SELECT DISTINCT account, day FROM sellerflow.posted_sums ON CONFLICT DO NOTHING;
        RETURN NULL;
    END IF;
    PERFORM pg_advisory_xact_lock(hashtextextended('sellerflow posted sums ' || account, 0))
    FROM (SELECT DISTINCT account FROM changed ORDER BY account) accounts;
    IF TG_TABLE_NAME = 'settlement_events' THEN
        -- A link decides whether its release counts, and the release is usually on another day.
        INSERT INTO sellerflow.touched_days
        SELECT account, day FROM changed
        UNION
        SELECT account, release.day FROM changed, LATERAL (
            SELECT day FROM raw.settlement_events
            WHERE account = changed.account AND transaction_id = changed.release_transaction_id
              AND (deferred_transaction_id IS NULL OR status IN ('DEFERRED', 'DEFERRED_RELEASED'))
            LIMIT 1
        ) release
        ON CONFLICT DO NOTHING;
    ELSE
        INSERT INTO sellerflow.touched_days
        SELECT DISTINCT account, event.day FROM (SELECT DISTINCT account, transaction_id FROM changed) line, LATERAL (
            SELECT day FROM raw.settlement_events WHERE account = line.account AND transaction_id = line.transaction_id LIMIT 1
        ) event
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION sellerflow.note_changed_transactions IS 'Notes the days of the transactions, items or lines that a statement changed.';

DO $$
DECLARE
    input regclass;
    event record;
BEGIN
    FOREACH input IN ARRAY ARRAY[
        'raw.settlement_events', 'raw.settlement_breakdowns', 'raw.settlement_items', 'raw.settlement_item_breakdowns'
    ]::regclass[] LOOP
        FOR event IN SELECT * FROM (VALUES
            ('inserted', 'INSERT', 'REFERENCING NEW TABLE AS changed'),
            ('updated_from', 'UPDATE', 'REFERENCING OLD TABLE AS changed'),
            ('updated_to', 'UPDATE', 'REFERENCING NEW TABLE AS changed'),
            ('deleted', 'DELETE', 'REFERENCING OLD TABLE AS changed'),
            ('truncated', 'TRUNCATE', '')
        ) events (name, command, rows) LOOP
            EXECUTE format(
                'CREATE TRIGGER sellerflow_%s AFTER %s ON %s %s EXECUTE FUNCTION sellerflow.note_changed_transactions()',
                event.name, event.command, input, event.rows
            );
        END LOOP;
    END LOOP;
END $$;

CREATE FUNCTION sellerflow.note_changed_zone() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = '' SET jit = off AS $$
DECLARE
    store record;
BEGIN
    FOR store IN SELECT OLD.account, OLD.marketplace UNION SELECT NEW.account, NEW.marketplace ORDER BY 1 LOOP
        CONTINUE WHEN store.account IS NULL;
        PERFORM pg_advisory_xact_lock(hashtextextended('sellerflow posted sums ' || store.account, 0));
        INSERT INTO sellerflow.touched_days
        SELECT DISTINCT account, day FROM sellerflow.posted_sums
        WHERE account = store.account AND marketplace = store.marketplace AND timezone <> coalesce(
            (SELECT timezone FROM sellerflow.store_zones WHERE account = store.account AND marketplace = store.marketplace), 'UTC'
        )
        ON CONFLICT DO NOTHING;
    END LOOP;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION sellerflow.note_changed_zone IS 'Notes the days that were cut in another zone than their marketplace has after a profile changed.';

CREATE TRIGGER sellerflow_added_or_removed AFTER INSERT OR DELETE ON sellerflow.ad_profiles
FOR EACH ROW EXECUTE FUNCTION sellerflow.note_changed_zone();
CREATE TRIGGER sellerflow_updated AFTER UPDATE ON sellerflow.ad_profiles
FOR EACH ROW WHEN (OLD IS DISTINCT FROM NEW) EXECUTE FUNCTION sellerflow.note_changed_zone();

-- Profit.

-- It has its owner's rights, so that a role which may read only the view can call it. It gives away no figure.
CREATE FUNCTION sellerflow.profit_gaps(account text, marketplace text, date date)
RETURNS TABLE (
    complete boolean, settlements_missing boolean, settlements_not_final boolean,
    ads_missing boolean, ads_not_final boolean, ads_not_split boolean
) LANGUAGE sql STABLE SECURITY DEFINER ROWS 1 SET search_path = '' SET jit = off
BEGIN ATOMIC
    SELECT ledger.final AND NOT (ads.missing OR ads.early OR ads.not_split),
           NOT ledger.read, ledger.read AND NOT ledger.final, ads.missing, ads.early AND NOT ads.missing, ads.not_split
    FROM (
        SELECT $3::timestamp AT TIME ZONE name AS began_at, ($3 + 1)::timestamp AT TIME ZONE name AS ended_at
        FROM coalesce((SELECT timezone FROM sellerflow.store_zones z WHERE z.account = $1 AND z.marketplace = $2), 'UTC') name
    ) span,
    LATERAL (
        SELECT (began_at AT TIME ZONE 'UTC')::date AS first_day, (ended_at AT TIME ZONE 'UTC' - interval '1 second')::date AS last_day
    ) utc,
    LATERAL (
        SELECT count(*) > last_day - first_day AS read,
               count(*) FILTER (
                   WHERE read_at >= least(ended_at, (d.day + 1)::timestamp AT TIME ZONE 'UTC') + interval '48 hours'
               ) > last_day - first_day AS final
        FROM sellerflow.settlement_days d
        WHERE d.account = $1 AND d.day BETWEEN first_day AND last_day
    ) ledger,
    LATERAL (
        -- Until the account's profiles have been listed once, nobody knows which marketplaces have ads.
        SELECT coalesce(bool_or(c.day IS NULL AND $3 BETWEEN e.first_day AND e.last_day), false)
                   OR EXISTS (SELECT FROM sellerflow.ad_discoveries d WHERE d.account = $1 AND succeeded_at IS NULL) AS missing,
               coalesce(bool_or(c.requested_at < ended_at + interval '72 hours' AND c.origin <> 'import'), false) AS early,
               coalesce(bool_or(e.product <> 'SB' AND NOT EXISTS (
                   SELECT FROM sellerflow.sources s JOIN sellerflow.coverage ON source_id = s.id AND day = $3
                   WHERE (s.kind, s.owner, s.product, s.report) = ('ads', e.profile_id, e.product, 'products')
               ) AND EXISTS (
                   SELECT FROM raw.ad_spend_daily spend
                   WHERE spend.profile_id = e.profile_id AND ad_product = e.product AND spend.date = $3 AND cost <> 0
               )), false) AS not_split
        FROM sellerflow.expected_ad_days e
        LEFT JOIN sellerflow.coverage c ON c.source_id = e.source_id AND c.day = $3
        WHERE e.account = $1 AND e.marketplace = $2 AND e.advertiser_type = 'seller'
    ) ads;
END;
COMMENT ON FUNCTION sellerflow.profit_gaps IS 'One row: whether a marketplace''s day is complete and why not, as in the view of profit. It answers for a day without rows too.';

-- The view looks up a cost for each of its rows. In this order the first match is the answer, which halves that time.
CREATE INDEX sellerflow_seller_sku_costs_lookup ON raw.seller_sku_costs (sku, precedence DESC, valid_from DESC)
INCLUDE (account, marketplace, unit_cost, currency);

-- The view asks for each store's day whether Amazon calculates the VAT that the seller owes there.
CREATE INDEX ON sellerflow.posted_sums (account, marketplace, date) WHERE kind = 'sale' AND sales_tax > 0 AND withheld_tax = 0;

CREATE AGGREGATE sellerflow.short_sum(numeric) (SFUNC = numeric_add, STYPE = numeric);
COMMENT ON AGGREGATE sellerflow.short_sum(numeric) IS 'The same as sum, and quicker for groups of a few rows, because it sets up no state.';

-- The outer level finds each store's days, so that what holds for a whole day is looked up once and not for each SKU.
CREATE VIEW analytics.profit_by_sku_daily AS
WITH cost_currencies AS MATERIALIZED (SELECT DISTINCT currency FROM raw.seller_sku_costs)
SELECT days.account, nullif(days.marketplace, '') AS marketplace, days.date, nullif(days.currency, '') AS currency,
       nullif(sku, '') COLLATE "default" AS sku, units, units_refunded,
       sales, promotions, refunds, fees, storage, reimbursements, other, advertising, cost_of_goods,
       sales + promotions + refunds + fees + storage + reimbursements + other + advertising + cost_of_goods AS profit,
       tax, reporting_currency, exchange_rate, gaps.*
FROM (
    -- With DISTINCT, the planner expects twenty times too many days, and spends seconds on compiling the query.
    SELECT *, row_number() OVER (PARTITION BY date, account, marketplace, currency) AS place
    FROM (
        SELECT account, marketplace, date, currency FROM sellerflow.posted_sums GROUP BY date, account, marketplace, currency
        UNION ALL
        SELECT spend.* FROM sellerflow.ad_profiles p, unnest(ARRAY['SP', 'SB', 'SD']) product, LATERAL (
            SELECT account, marketplace, date, currency FROM raw.ad_spend_daily
            WHERE profile_id = p.profile_id AND ad_product = product
            GROUP BY date, account, marketplace, currency
        ) spend
        WHERE p.advertiser_type = 'seller'
    ) found
) days,
LATERAL (
    -- Where Amazon calculates the VAT that the seller owes, a sale without any is zero-rated, as an export is.
    SELECT CASE WHEN s.vat_rates ? days.marketplace AND NOT EXISTS (
               SELECT FROM sellerflow.posted_sums
               WHERE account = days.account AND marketplace = days.marketplace AND date BETWEEN days.date - 30 AND days.date
                 AND kind = 'sale' AND sales_tax > 0 AND withheld_tax = 0
           ) THEN 1 + (s.vat_rates ->> days.marketplace)::numeric END AS gross_per_net,
           CASE days.currency WHEN 'JPY' THEN 0 ELSE 2 END AS decimals,
           coalesce(s.reclaims_fee_vat, false) AS reclaims_fee_vat,
           coalesce(s.resellable_share, 0) AS resellable_share,
           (
               SELECT jsonb_object_agg(c.currency, rate)
               FROM cost_currencies c, sellerflow.exchange_rate(c.currency, days.currency, days.date)
               WHERE rate IS NOT NULL
           ) AS cost_rates,
           (SELECT currency FROM sellerflow.reporting) AS reporting_currency,
           (SELECT rate FROM sellerflow.reporting r, sellerflow.exchange_rate(days.currency, r.currency, days.date) LIMIT 1) AS exchange_rate
    FROM (SELECT) always LEFT JOIN sellerflow.profit_settings s ON s.account = days.account
    LIMIT 1
) store,
LATERAL sellerflow.profit_gaps(days.account, days.marketplace, days.date) gaps,
LATERAL (
    SELECT sku, coalesce(sum(units) FILTER (WHERE NOT is_refund), 0) AS units,
           coalesce(sum(units) FILTER (WHERE is_refund), 0) AS units_refunded,
           coalesce(sellerflow.short_sum(sales) FILTER (WHERE NOT is_refund), 0) AS sales,
           coalesce(sellerflow.short_sum(promotions) FILTER (WHERE NOT is_refund), 0) AS promotions,
           coalesce(sellerflow.short_sum(sales + promotions) FILTER (WHERE is_refund), 0) AS refunds,
           coalesce(sellerflow.short_sum(fees), 0) AS fees, coalesce(sellerflow.short_sum(storage), 0) AS storage,
           coalesce(sellerflow.short_sum(reimbursements), 0) AS reimbursements, coalesce(sellerflow.short_sum(other), 0) AS other,
           coalesce(sellerflow.short_sum(tax), 0) AS tax, coalesce(sellerflow.short_sum(advertising), 0) AS advertising,
           sellerflow.short_sum(stock_change) AS stock_change
    FROM (
        SELECT sku, kind = 'refund' AS is_refund, units::integer,
               CASE kind WHEN 'refund' THEN units * resellable_share ELSE -units END AS stock_change,
               net.*, reimbursements,
               sales_tax + withheld_tax
                   + CASE WHEN taxed OR gross_per_net IS NULL THEN 0 ELSE sums.sales + sums.promotions - net.sales - net.promotions END
                   + CASE WHEN reclaims_fee_vat THEN fees_vat + storage_vat + other_vat ELSE 0 END AS tax,
               NULL::numeric AS advertising
        FROM sellerflow.posted_sums sums, LATERAL (
            SELECT CASE WHEN taxed OR gross_per_net IS NULL THEN sales ELSE round(sales / gross_per_net, decimals) END AS sales,
                   CASE WHEN taxed OR gross_per_net IS NULL THEN promotions ELSE round(promotions / gross_per_net, decimals) END AS promotions,
                   CASE WHEN reclaims_fee_vat THEN fees - fees_vat ELSE fees END AS fees,
                   CASE WHEN reclaims_fee_vat THEN storage - storage_vat ELSE storage END AS storage,
                   CASE WHEN reclaims_fee_vat THEN other - other_vat ELSE other END AS other
        ) net
        WHERE (sums.date, sums.account, sums.marketplace, sums.currency) = (days.date, days.account, days.marketplace, days.currency)
        UNION ALL
        -- All spend starts on the row without a SKU, and the products report moves what it can from there.
        SELECT '', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, -cost
        FROM sellerflow.ad_profiles p JOIN raw.ad_spend_daily spend USING (profile_id)
        WHERE p.marketplace = days.marketplace AND p.advertiser_type = 'seller' AND ad_product IN ('SP', 'SB', 'SD')
          AND (spend.date, spend.account, spend.currency) = (days.date, days.account, days.currency)
        UNION ALL
        SELECT moved.sku, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, moved.amount
        FROM (
            -- An ad that shows one cost for several products repeats its spend, which then belongs to none of them.
            SELECT min(sku) AS sku, cost FROM sellerflow.ad_profiles p JOIN raw.ad_products_daily ad USING (profile_id)
            WHERE p.marketplace = days.marketplace AND p.advertiser_type = 'seller' AND ad_product IN ('SP', 'SD') AND cost <> 0
              AND (ad.date, ad.account, ad.currency) = (days.date, days.account, days.currency)
            GROUP BY profile_id, ad_product, campaign_id, ad_group_id, ad_id, cost
            HAVING count(*) = 1
        ) ads, LATERAL (VALUES (ads.sku, -cost), ('', cost)) moved (sku, amount)
    ) amounts
    GROUP BY sku
    HAVING count(is_refund) > 0 OR sellerflow.short_sum(advertising) <> 0
) skus,
LATERAL (
    -- This is sellerflow.unit_cost written out, because a function would read the costs with the reader's rights.
    SELECT CASE WHEN stock_change <> 0 THEN round(stock_change * (
        SELECT unit_cost * (cost_rates -> c.currency)::numeric
        FROM raw.seller_sku_costs c
        WHERE c.sku = skus.sku AND (c.account = '' OR c.account = days.account)
          AND (c.marketplace = '' OR c.marketplace = days.marketplace) AND c.valid_from <= days.date
        ORDER BY c.precedence DESC, c.valid_from DESC
        LIMIT 1
    ), decimals) ELSE 0 END AS cost_of_goods
    OFFSET 0
) goods
WHERE days.place = 1;
COMMENT ON VIEW analytics.profit_by_sku_daily IS 'What each SKU earned on each day: Amazon''s posted money on the accrual basis, less ad spend and the cost of goods. Nothing is estimated or spread.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.marketplace IS 'The country code; GB, never UK. Null for transactions that name no known store.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.date IS 'The day, in the time zone of the seller''s advertising profile, or in UTC where the marketplace has none.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.sku IS 'The seller''s SKU. Null for money that names none, such as a subscription or Sponsored Brands spend.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.units IS 'Goods shipped.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.units_refunded IS 'Goods refunded, as a positive number.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.sales IS 'What buyers paid for goods, delivery and gift wrap, before discounts. It excludes VAT that Amazon calculates or that vat_rates names.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.promotions IS 'Discounts on those sales. Like every cost here, it is negative.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.refunds IS 'Sales less discounts that were paid back, without tax. The fees of a refund are in fees.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.fees IS 'Commission, fulfilment, the subscription and the other known fees, less those that Amazon returned.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.storage IS 'Monthly and long-term storage fees.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.reimbursements IS 'What Amazon paid for lost or damaged goods, less what it took back.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.other IS 'Fees with unknown names, and money that no line explains.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.advertising IS 'Minus the ad spend of the seller''s own profiles. What the products report gives to no SKU is on the row without one.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.cost_of_goods IS 'Minus the cost of the units, plus that of the resellable share of the refunded ones. Null if the cost, or the rate for its currency, is not known.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.profit IS 'The sum of the columns from sales to cost_of_goods. Null if cost_of_goods is, so sum() leaves such a row out.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.tax IS 'Tax that buyers paid, less what Amazon withheld and any VAT on fees that is reclaimed. It is no part of profit.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.complete IS 'False while a source''s day is missing or not final. The next five columns say which.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.settlements_missing IS 'Whether some of this day''s transactions have never been read.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.settlements_not_final IS 'Whether they were last read within Amazon''s 48 hours of lag, so that more may come.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.ads_missing IS 'Whether the spend of an ad product or profile is not loaded for this day.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.ads_not_final IS 'Whether the spend was last read within 72 hours of the day, while Amazon still removes invalid clicks.';
COMMENT ON COLUMN analytics.profit_by_sku_daily.ads_not_split IS 'Whether spend is on the row without a SKU because the products report is not loaded for this day.';

-- The older views of daily money gain the rate. It is a subquery, so a query that does not use it does not look it up.
-- The LIMIT tells the planner that the table of one row has one row, which it would otherwise guess at hundreds.

CREATE OR REPLACE VIEW analytics.settlements_cash AS
SELECT *, (SELECT currency FROM sellerflow.reporting) AS reporting_currency,
       (SELECT rate FROM sellerflow.reporting r, sellerflow.exchange_rate(event.currency, r.currency, day) LIMIT 1) AS exchange_rate
FROM raw.settlement_events event
WHERE coalesce(status, 'RELEASED') = 'RELEASED' AND NOT is_payout;

CREATE OR REPLACE VIEW analytics.settlements_accrual AS
SELECT *, (SELECT currency FROM sellerflow.reporting) AS reporting_currency,
       (SELECT rate FROM sellerflow.reporting r, sellerflow.exchange_rate(event.currency, r.currency, day) LIMIT 1) AS exchange_rate
FROM sellerflow.accrued_events event;

CREATE OR REPLACE VIEW analytics.ad_performance_daily AS
WITH expected AS MATERIALIZED (SELECT * FROM sellerflow.expected_ad_days)
SELECT days.*, loaded.complete,
       (SELECT currency FROM sellerflow.reporting) AS reporting_currency,
       (SELECT rate FROM sellerflow.reporting r, sellerflow.exchange_rate(days.currency, r.currency, date) LIMIT 1) AS exchange_rate
FROM (
    SELECT account, marketplace, ad_product, date, currency,
           sum(impressions)::bigint AS impressions, sum(clicks)::bigint AS clicks, sum(cost) AS cost,
           sum(purchases)::bigint AS purchases, sum(sales) AS sales, sum(units)::bigint AS units,
           round(sum(clicks) / nullif(sum(impressions), 0), 6) AS ctr,
           round(sum(cost) / nullif(sum(clicks), 0), 6) AS cpc,
           round(sum(cost) / nullif(sum(sales), 0), 6) AS acos,
           round(sum(sales) / nullif(sum(cost), 0), 6) AS roas
    FROM raw.ad_spend_daily
    GROUP BY account, marketplace, ad_product, date, currency
) days
LEFT JOIN LATERAL (
    SELECT coalesce(bool_and(
        days.date NOT BETWEEN e.first_day AND e.last_day
        OR (SELECT true FROM sellerflow.coverage c WHERE c.source_id = e.source_id AND c.day = days.date) IS NOT NULL
    ), false) AS complete
    FROM expected e
    WHERE e.account = days.account AND e.marketplace = days.marketplace
) loaded ON true;

CREATE OR REPLACE VIEW analytics.campaign_performance_daily AS
WITH expected AS MATERIALIZED (SELECT * FROM sellerflow.expected_ad_days)
SELECT account, marketplace, ad_product, date, profile_id, campaign_id, campaign_name, currency,
       impressions, clicks, cost, purchases, sales, units,
       round(clicks::numeric / nullif(impressions, 0), 6) AS ctr,
       round(cost / nullif(clicks, 0), 6) AS cpc,
       round(cost / nullif(sales, 0), 6) AS acos,
       round(sales / nullif(cost, 0), 6) AS roas,
       loaded.complete,
       budget, budget_type, budget_read_on,
       CASE WHEN budget_type = 'daily' THEN round(cost / nullif(budget, 0), 6) END AS budget_used,
       (SELECT currency FROM sellerflow.reporting) AS reporting_currency,
       (SELECT rate FROM sellerflow.reporting r, sellerflow.exchange_rate(days.currency, r.currency, date) LIMIT 1) AS exchange_rate
FROM raw.ad_spend_daily days
LEFT JOIN LATERAL (
    SELECT coalesce(bool_and(
        days.date NOT BETWEEN e.first_day AND e.last_day
        OR (SELECT true FROM sellerflow.coverage c WHERE c.source_id = e.source_id AND c.day = days.date) IS NOT NULL
    ), false) AS complete
    FROM expected e
    WHERE e.account = days.account AND e.marketplace = days.marketplace
) loaded ON true;
COMMENT ON COLUMN analytics.campaign_performance_daily.budget IS 'The campaign''s budget in the first report that gave one for this day.';
COMMENT ON COLUMN analytics.campaign_performance_daily.budget_type IS 'daily, or lifetime for a budget that covers the whole campaign; null if Amazon does not say.';
COMMENT ON COLUMN analytics.campaign_performance_daily.budget_read_on IS 'The day on which that report was requested. Amazon may have given the budget of that day.';
COMMENT ON COLUMN analytics.campaign_performance_daily.budget_used IS 'cost / budget, as a fraction; null unless the budget is a daily one.';

-- Ad spend comes in whole days of the profile's zone, and a transaction has a time, so sales are cut to match.
-- No index can hold that local day. So each UTC day is listed under the three that it can touch, and a condition on
-- the date finds the transactions through the indexes on those. The planner has statistics for ILIKE, and none for lower().
CREATE OR REPLACE VIEW analytics.tacos_daily AS
WITH expected AS MATERIALIZED (SELECT * FROM sellerflow.expected_ad_days), zones AS (SELECT * FROM sellerflow.store_zones), amounts AS (
    SELECT spend.*, NULL::numeric AS sales
    FROM expected e,
    LATERAL (
        SELECT account, marketplace, date, currency, sum(cost) AS ad_cost, sum(sales) AS ad_sales
        FROM raw.ad_spend_daily
        WHERE profile_id = e.profile_id AND ad_product = e.product
        GROUP BY date, account, marketplace, currency
    ) spend
    WHERE e.advertiser_type = 'seller'
    UNION ALL
    SELECT account, marketplace, date, currency, NULL, NULL, sum(product_charges)
    FROM sellerflow.accrued_events
    LEFT JOIN zones USING (account, marketplace)
    JOIN (
        SELECT account, day, day - 1 AS date FROM sellerflow.settlement_days
        UNION ALL SELECT account, day, day FROM sellerflow.settlement_days
        UNION ALL SELECT account, day, day + 1 FROM sellerflow.settlement_days
    ) touched USING (account, day)
    WHERE date = (posted_at AT TIME ZONE coalesce(zones.timezone, 'UTC'))::date
      AND transaction_type ILIKE 'shipment' AND marketplace IS NOT NULL
    GROUP BY account, marketplace, date, currency
), days AS (
    SELECT account, marketplace, date, currency, sum(ad_cost) AS ad_cost, sum(ad_sales) AS ad_sales, sum(sales) AS sales
    FROM amounts
    GROUP BY account, marketplace, date, currency
)
SELECT account, marketplace, date, zone.name AS timezone, currency,
       CASE WHEN ads.complete THEN coalesce(ad_cost, 0) END AS ad_cost,
       CASE WHEN ads.complete THEN coalesce(ad_sales, CASE WHEN ad_cost IS NULL THEN 0 END) END AS ad_sales,
       CASE WHEN ledger.read THEN coalesce(sales, 0) END AS sales,
       CASE WHEN ledger.read AND ads.complete THEN round(coalesce(ad_cost, 0) / nullif(sales, 0), 6) END AS tacos,
       ledger.final AS sales_final,
       ads.missing AS missing_products,
       (SELECT currency FROM sellerflow.reporting) AS reporting_currency,
       (SELECT rate FROM sellerflow.reporting r, sellerflow.exchange_rate(days.currency, r.currency, date) LIMIT 1) AS exchange_rate
FROM days
LEFT JOIN zones USING (account, marketplace),
LATERAL (SELECT coalesce(zones.timezone, 'UTC') AS name) zone,
LATERAL (
    SELECT (date::timestamp AT TIME ZONE zone.name AT TIME ZONE 'UTC')::date AS first_day,
           ((date + time '23:59:59') AT TIME ZONE zone.name AT TIME ZONE 'UTC')::date AS last_day,
           (date + 1)::timestamp AT TIME ZONE zone.name AS ended_at
) span,
LATERAL (
    SELECT count(*) > span.last_day - span.first_day AS read,
           count(*) FILTER (WHERE d.read_at >= span.ended_at + interval '48 hours') > span.last_day - span.first_day AS final
    FROM sellerflow.settlement_days d
    WHERE d.account = days.account AND d.day BETWEEN span.first_day AND span.last_day
) ledger,
LATERAL (
    SELECT count(c.day) > 0 AND count(*) FILTER (WHERE c.day IS NULL AND date BETWEEN e.first_day AND e.last_day) = 0 AS complete,
           array_agg(DISTINCT e.product) FILTER (WHERE c.day IS NULL AND date BETWEEN e.first_day AND e.last_day) AS missing
    FROM expected e
    LEFT JOIN LATERAL (SELECT day FROM sellerflow.coverage WHERE source_id = e.source_id AND day = days.date LIMIT 1) c ON true
    WHERE e.account = days.account AND e.marketplace = days.marketplace AND e.advertiser_type = 'seller'
) ads;

-- A column means the same in every view, so it has one comment.
DO $$
DECLARE
    target record;
BEGIN
    FOR target IN
        SELECT attrelid::regclass AS relation, name, meaning
        FROM pg_attribute
        JOIN (VALUES
            ('reporting_currency', 'The setting reporting_currency; null if it is not set.'),
            ('exchange_rate', 'What this row''s amounts are multiplied by to give reporting_currency, at the rate of its day. Null if that rate is not known, so sum() leaves such a row out.')
        ) meanings (name, meaning) ON name = attname::text
        WHERE attrelid = ANY (ARRAY[
            'analytics.settlements_cash', 'analytics.settlements_accrual', 'analytics.ad_performance_daily',
            'analytics.campaign_performance_daily', 'analytics.tacos_daily', 'analytics.profit_by_sku_daily'
        ]::regclass[])
        UNION ALL
        SELECT 'sellerflow.accrued_events', attname, col_description(attrelid, attnum)
        FROM pg_attribute
        WHERE attrelid = 'raw.settlement_events'::regclass AND attnum > 0 AND NOT attisdropped
    LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', target.relation, target.name, target.meaning);
    END LOOP;
END $$;

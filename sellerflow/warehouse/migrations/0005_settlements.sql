CREATE TABLE sellerflow.settlement_days (
    account text NOT NULL,
    day date NOT NULL,
    read_at timestamptz NOT NULL,
    newest_posted_at timestamptz,
    PRIMARY KEY (account, day)
);
COMMENT ON TABLE sellerflow.settlement_days IS 'The latest reading of each day of settlements, today''s part included.';
COMMENT ON COLUMN sellerflow.settlement_days.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.settlement_days.day IS 'The UTC day.';
COMMENT ON COLUMN sellerflow.settlement_days.read_at IS 'When its first page was requested. An older reading never replaces it.';
COMMENT ON COLUMN sellerflow.settlement_days.newest_posted_at IS 'When the reading''s newest transaction was posted; null if it had none.';

CREATE TABLE sellerflow.settlement_lags (
    account text NOT NULL,
    seen_on date NOT NULL,
    hours integer NOT NULL,
    transactions integer NOT NULL,
    PRIMARY KEY (account, seen_on, hours)
);
COMMENT ON TABLE sellerflow.settlement_lags IS 'How many transactions arrived how late. Those found by a first pull or after an outage are left out.';
COMMENT ON COLUMN sellerflow.settlement_lags.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.settlement_lags.seen_on IS 'The UTC day on which they were first seen.';
COMMENT ON COLUMN sellerflow.settlement_lags.hours IS 'From posted to first seen, to the nearest hour.';
COMMENT ON COLUMN sellerflow.settlement_lags.transactions IS 'How many.';

CREATE TABLE raw.settlement_events (
    account text NOT NULL,
    transaction_id text NOT NULL,
    posted_at timestamptz NOT NULL,
    transaction_type text,
    status text,
    marketplace text,
    currency text,
    amount numeric,
    product_charges numeric,
    is_payout boolean NOT NULL,
    description text,
    day date NOT NULL,
    marketplace_id text,
    account_type text,
    order_id text,
    settlement_id text,
    financial_event_group_id text,
    deferred_transaction_id text,
    release_transaction_id text,
    deferral_reason text,
    matures_at timestamptz,
    first_seen_at timestamptz NOT NULL,
    changed_at timestamptz NOT NULL,
    fingerprint text NOT NULL,
    CONSTRAINT sellerflow_settlement_events_key PRIMARY KEY (account, transaction_id)
);
CREATE INDEX ON raw.settlement_events (day, account);
CREATE INDEX ON raw.settlement_events (posted_at);
CREATE INDEX ON raw.settlement_events (day, account) WHERE status = 'DEFERRED';
CREATE INDEX ON raw.settlement_events (release_transaction_id) WHERE release_transaction_id IS NOT NULL;
COMMENT ON TABLE raw.settlement_events IS 'One row for each transaction that Amazon lists. Deferred money is here twice and payouts are here too, so take totals from analytics.settlements_cash or analytics.settlements_accrual.';
COMMENT ON COLUMN raw.settlement_events.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.settlement_events.transaction_id IS 'Amazon''s id. Where it gives none, one made from the content, beginning sellerflow-.';
COMMENT ON COLUMN raw.settlement_events.posted_at IS 'When Amazon posted it; the start of day if Amazon does not say.';
COMMENT ON COLUMN raw.settlement_events.transaction_type IS 'Amazon''s word, such as Shipment, Refund, ServiceFee or Transfer.';
COMMENT ON COLUMN raw.settlement_events.status IS 'RELEASED, DEFERRED or DEFERRED_RELEASED, in upper case.';
COMMENT ON COLUMN raw.settlement_events.marketplace IS 'The country code; GB, never UK. Null if the transaction names no known store.';
COMMENT ON COLUMN raw.settlement_events.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN raw.settlement_events.amount IS 'The signed total, after fees.';
COMMENT ON COLUMN raw.settlement_events.product_charges IS 'The part of amount that Amazon lists under product charges: the price of the goods.';
COMMENT ON COLUMN raw.settlement_events.is_payout IS 'Whether it is a Transfer or Disbursement, which moves money and is neither revenue nor cost.';
COMMENT ON COLUMN raw.settlement_events.description IS 'Amazon''s reason for it, such as Order Payment.';
COMMENT ON COLUMN raw.settlement_events.day IS 'The UTC day whose listing holds it.';
COMMENT ON COLUMN raw.settlement_events.marketplace_id IS 'Amazon''s id of the store.';
COMMENT ON COLUMN raw.settlement_events.account_type IS 'Which of the seller''s balances it belongs to.';
COMMENT ON COLUMN raw.settlement_events.order_id IS 'The order, if it has one.';
COMMENT ON COLUMN raw.settlement_events.settlement_id IS 'The settlement, if Amazon names one.';
COMMENT ON COLUMN raw.settlement_events.financial_event_group_id IS 'The payout period, if Amazon names one.';
COMMENT ON COLUMN raw.settlement_events.deferred_transaction_id IS 'On a release: the deferred transaction that it repeats.';
COMMENT ON COLUMN raw.settlement_events.release_transaction_id IS 'On a deferred transaction: its release, once there is one.';
COMMENT ON COLUMN raw.settlement_events.deferral_reason IS 'Why it was held back, such as DD7 or B2B.';
COMMENT ON COLUMN raw.settlement_events.matures_at IS 'When Amazon means to release it.';
COMMENT ON COLUMN raw.settlement_events.first_seen_at IS 'When a pull first found it.';
COMMENT ON COLUMN raw.settlement_events.changed_at IS 'When a pull first found it as it is now.';
COMMENT ON COLUMN raw.settlement_events.fingerprint IS 'Changes whenever the transaction, its items or its breakdowns do.';

CREATE TABLE raw.settlement_breakdowns (
    account text NOT NULL,
    transaction_id text NOT NULL,
    line_number integer NOT NULL,
    path text[] NOT NULL,
    category text GENERATED ALWAYS AS (path[1]) STORED,
    breakdown_type text GENERATED ALWAYS AS (path[cardinality(path)]) STORED,
    currency text,
    amount numeric NOT NULL,
    CONSTRAINT sellerflow_settlement_breakdowns_key PRIMARY KEY (account, transaction_id, line_number),
    FOREIGN KEY (account, transaction_id) REFERENCES raw.settlement_events ON DELETE CASCADE
);
COMMENT ON TABLE raw.settlement_breakdowns IS 'What each transaction''s total is made of. Only the finest level is stored, so any lines of this table can be added up.';
COMMENT ON COLUMN raw.settlement_breakdowns.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.settlement_breakdowns.transaction_id IS 'The transaction in raw.settlement_events.';
COMMENT ON COLUMN raw.settlement_breakdowns.line_number IS 'Its place among the lines, from 1.';
COMMENT ON COLUMN raw.settlement_breakdowns.path IS 'Amazon''s names from the top level down to this line.';
COMMENT ON COLUMN raw.settlement_breakdowns.category IS 'The first name in path.';
COMMENT ON COLUMN raw.settlement_breakdowns.breakdown_type IS 'The last name in path, such as Commission.';
COMMENT ON COLUMN raw.settlement_breakdowns.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN raw.settlement_breakdowns.amount IS 'Signed: fees are negative. No line includes another.';

CREATE TABLE raw.settlement_items (
    account text NOT NULL,
    transaction_id text NOT NULL,
    item_number integer NOT NULL,
    description text,
    sku text,
    asin text,
    quantity bigint,
    fulfillment_network text,
    currency text,
    amount numeric,
    CONSTRAINT sellerflow_settlement_items_key PRIMARY KEY (account, transaction_id, item_number),
    FOREIGN KEY (account, transaction_id) REFERENCES raw.settlement_events ON DELETE CASCADE
);
COMMENT ON TABLE raw.settlement_items IS 'One row for each item of a transaction.';
COMMENT ON COLUMN raw.settlement_items.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.settlement_items.transaction_id IS 'The transaction in raw.settlement_events.';
COMMENT ON COLUMN raw.settlement_items.item_number IS 'The item''s place in its transaction, from 1.';
COMMENT ON COLUMN raw.settlement_items.description IS 'The item''s title.';
COMMENT ON COLUMN raw.settlement_items.sku IS 'The seller''s SKU.';
COMMENT ON COLUMN raw.settlement_items.asin IS 'Amazon''s id of the product.';
COMMENT ON COLUMN raw.settlement_items.quantity IS 'Units shipped.';
COMMENT ON COLUMN raw.settlement_items.fulfillment_network IS 'Who ships it, such as AFN (Amazon) or MFN (the seller).';
COMMENT ON COLUMN raw.settlement_items.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN raw.settlement_items.amount IS 'The item''s signed total, after fees.';

CREATE TABLE raw.settlement_item_breakdowns (
    account text NOT NULL,
    transaction_id text NOT NULL,
    item_number integer NOT NULL,
    line_number integer NOT NULL,
    path text[] NOT NULL,
    category text GENERATED ALWAYS AS (path[1]) STORED,
    breakdown_type text GENERATED ALWAYS AS (path[cardinality(path)]) STORED,
    currency text,
    amount numeric NOT NULL,
    CONSTRAINT sellerflow_settlement_item_breakdowns_key PRIMARY KEY (account, transaction_id, item_number, line_number),
    FOREIGN KEY (account, transaction_id) REFERENCES raw.settlement_events ON DELETE CASCADE
);
COMMENT ON TABLE raw.settlement_item_breakdowns IS 'What each item''s total is made of, at the finest level. It is the money of raw.settlement_breakdowns again, so never add the two.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.transaction_id IS 'The transaction in raw.settlement_events.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.item_number IS 'The item''s place in its transaction, from 1.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.line_number IS 'Its place among the lines, from 1.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.path IS 'Amazon''s names from the top level down to this line.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.category IS 'The first name in path.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.breakdown_type IS 'The last name in path, such as Commission.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.currency IS 'The currency of the amounts in this row.';
COMMENT ON COLUMN raw.settlement_item_breakdowns.amount IS 'Signed: fees are negative. No line includes another.';

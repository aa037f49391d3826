CREATE TABLE sellerflow.problems (
    name text PRIMARY KEY,
    verdict text NOT NULL,
    first_seen_at timestamptz NOT NULL,
    opened_at timestamptz
);
COMMENT ON TABLE sellerflow.problems IS 'The sources that were stale at the last freshness check.';
COMMENT ON COLUMN sellerflow.problems.name IS 'The source''s name.';
COMMENT ON COLUMN sellerflow.problems.verdict IS 'What that check said, as JSON.';
COMMENT ON COLUMN sellerflow.problems.first_seen_at IS 'When a check first found it stale.';
COMMENT ON COLUMN sellerflow.problems.opened_at IS 'When it was announced; null while it is given time to pass by itself.';

CREATE TABLE sellerflow.alert_channels (
    fingerprint text PRIMARY KEY,
    label text NOT NULL,
    first_seen_at timestamptz NOT NULL,
    last_delivered_at timestamptz,
    failing_since timestamptz,
    last_error text
);
COMMENT ON TABLE sellerflow.alert_channels IS 'How delivery to each alert channel has gone. Its URL is a secret, and is never stored.';
COMMENT ON COLUMN sellerflow.alert_channels.fingerprint IS 'The start of a hash of its URL.';
COMMENT ON COLUMN sellerflow.alert_channels.label IS 'What messages call it.';
COMMENT ON COLUMN sellerflow.alert_channels.first_seen_at IS 'When it became known.';
COMMENT ON COLUMN sellerflow.alert_channels.last_delivered_at IS 'When it last accepted a message.';
COMMENT ON COLUMN sellerflow.alert_channels.failing_since IS 'The first failure since then; null while it works.';
COMMENT ON COLUMN sellerflow.alert_channels.last_error IS 'Why the latest delivery failed; null while it works.';

CREATE TABLE sellerflow.alerts (
    channel text NOT NULL REFERENCES sellerflow.alert_channels,
    name text NOT NULL,
    occasion text NOT NULL,
    verdict text NOT NULL,
    told_at timestamptz,
    PRIMARY KEY (channel, name, occasion)
);
COMMENT ON TABLE sellerflow.alerts IS 'What each channel has been told or is owed. A problem stays until the channel has heard of its end.';
COMMENT ON COLUMN sellerflow.alerts.channel IS 'The channel''s fingerprint.';
COMMENT ON COLUMN sellerflow.alerts.name IS 'The source''s name.';
COMMENT ON COLUMN sellerflow.alerts.occasion IS 'Tells one warning about a source from the next; empty for a problem.';
COMMENT ON COLUMN sellerflow.alerts.verdict IS 'What the check said, as JSON.';
COMMENT ON COLUMN sellerflow.alerts.told_at IS 'When the channel last accepted a message about it; null while it is owed.';

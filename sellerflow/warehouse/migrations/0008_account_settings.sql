CREATE TABLE sellerflow.account_settings (
    account text NOT NULL,
    reader text NOT NULL,
    seen_at timestamptz NOT NULL,
    revision bigint NOT NULL DEFAULT 1,
    live boolean,
    pilot_skus text[] NOT NULL,
    stopped_at timestamptz,
    absent_tables text[] NOT NULL,
    removed_tables text[] NOT NULL,
    PRIMARY KEY (account, reader)
);
COMMENT ON TABLE sellerflow.account_settings IS 'Each account as the latest run found it, for the workers'' blocks and for each settings file.';
COMMENT ON COLUMN sellerflow.account_settings.account IS 'The account''s name in the settings.';
COMMENT ON COLUMN sellerflow.account_settings.reader IS 'workers, or the machine and path of a settings file.';
COMMENT ON COLUMN sellerflow.account_settings.seen_at IS 'When that run began.';
COMMENT ON COLUMN sellerflow.account_settings.revision IS 'Goes up when live, pilot_skus or stopped_at changes, so that two runs announce one change once.';
COMMENT ON COLUMN sellerflow.account_settings.live IS 'Whether feed_mode was live. null while it has been live from the start and no sender has run.';
COMMENT ON COLUMN sellerflow.account_settings.pilot_skus IS 'Its pilot_skus.';
COMMENT ON COLUMN sellerflow.account_settings.stopped_at IS 'When it was last known to be in shadow or off, from a run or from a save of its block.';
COMMENT ON COLUMN sellerflow.account_settings.absent_tables IS 'The credentials and sources that it lacked, such as sp_api or sources.price.';
COMMENT ON COLUMN sellerflow.account_settings.removed_tables IS 'Those of them that its setting without listed.';

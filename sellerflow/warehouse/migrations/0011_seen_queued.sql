ALTER TABLE sellerflow.report_requests ADD COLUMN seen_queued_at timestamptz;
COMMENT ON COLUMN sellerflow.report_requests.seen_queued_at IS 'When an attempt last stopped waiting, with the report still in Amazon''s queue.';

-- Earlier releases recorded this only as the text of the source's last error.
UPDATE sellerflow.report_requests r SET seen_queued_at = (
    SELECT max(s.last_error_at) FROM sellerflow.sources s
    WHERE s.id = ANY (r.source_ids) AND s.last_error = 'the report is still in Amazon''s queue; a later run will collect it'
)
WHERE r.closed_at IS NULL AND r.queue_time IS NULL;

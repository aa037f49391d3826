"""Requests that release 0.2.0 left open."""

from contextlib import aclosing

import pytest

from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.migrate import migrate, migrations

LEFT_OPEN = """
    INSERT INTO sellerflow.sources
        (kind, owner, product, report, first_seen_at, tracked_from, last_error_at, last_error)
    SELECT 'ads', '1', product, 'campaigns', '2026-11-01', '2026-10-26', '2026-11-02 05:30Z', error
    FROM (VALUES
        ('SP', 'the report is still in Amazon''s queue; a later run will collect it'),
        ('SB', 'Amazon answered 503 while polling a report')
    ) errors (product, error);
    INSERT INTO sellerflow.report_requests (
        api, account, purpose, report_id, source_ids, start_date, end_date, planned_at, requested_at, overrule,
        replacements
    )
    SELECT 'v3', 'eu', 'load', product, ARRAY[id], '2026-10-26', '2026-11-01', '2026-11-02 01:00Z',
           CASE product WHEN 'SP' THEN '2026-11-02 04:00Z' ELSE timestamptz '2026-11-02 01:00Z' END, false, 0
    FROM sellerflow.sources
"""


@pytest.mark.unmigrated
async def test_only_a_wait_that_the_release_stored_as_still_queued_warns_after_the_upgrade(shop):
    async with aclosing(Warehouse(shop.database)) as warehouse:
        await migrate(warehouse, migrations()[:10])
    shop.query(LEFT_OPEN)
    before = shop.query("SELECT * FROM sellerflow.report_requests ORDER BY id")

    verdicts = {verdict.name: verdict for verdict in (await shop.health()).verdicts}

    assert "passed 90 min" in verdicts["ads eu queue time"].reason
    after = shop.query("SELECT * FROM sellerflow.report_requests ORDER BY id")
    assert [row[: len(before[0])] for row in after] == before

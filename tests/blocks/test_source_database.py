"""Queries on the user's own database."""

import pytest

from blocks.source_database import SourceFailed, query_rows
from sellerflow.settings.sources import FeedSource


def test_a_query_runs_on_postgres_as_written_and_its_errors_hold_no_password(database):
    url = database.replace("postgresql://", "postgresql+psycopg://")
    query = "SELECT '10%:a'::text AS sku, 3 AS quantity;"
    assert list(query_rows(FeedSource(query=query, url=url), "key")) == [{"sku": "10%:a", "quantity": 3}]
    for broken in ("not a url with hunter2", "nodriver://user:hunter2@/db"):
        with pytest.raises(SourceFailed) as failure:
            list(query_rows(FeedSource(query=query, url=broken), "key"))
        assert "hunter2" not in str(failure.value)

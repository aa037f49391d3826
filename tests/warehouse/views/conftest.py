import pytest

from sellerflow.warehouse.migrate import migrations
from tests.support.services import query

LEDGER = """
    CREATE SCHEMA sellerflow; CREATE SCHEMA raw; CREATE SCHEMA analytics;
    CREATE TABLE sellerflow.migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
"""


@pytest.fixture
def before_migration_0009(database):
    """The database as the last release made it. The first run migrates it."""
    scripts = (
        f"{m.script};\nINSERT INTO sellerflow.migrations VALUES ('{m.name}');" for m in migrations()[:8]
    )
    query(database, LEDGER + "\n".join(scripts))

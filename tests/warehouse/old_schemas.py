"""A database as an earlier version of sellerflow left it."""

from sellerflow.warehouse.migrate import migrations
from tests.support.services import query

FIRST_RELEASE = 6
"""How many migrations version 0.1.0 has."""

_START_OVER = """
    DROP SCHEMA IF EXISTS sellerflow, raw, analytics CASCADE;
    CREATE SCHEMA sellerflow; CREATE SCHEMA raw; CREATE SCHEMA analytics;
    CREATE TABLE sellerflow.migrations (name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
"""


def reset_to(database, count):
    """Empty the database and apply the first `count` migrations. The next run applies the rest."""
    scripts = (
        f"{m.script};\nINSERT INTO sellerflow.migrations VALUES ('{m.name}');" for m in migrations()[:count]
    )
    query(database, _START_OVER + "\n".join(scripts))

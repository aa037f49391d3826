import psycopg
import pytest

from tests.support.services import open_database

# TRUNCATE makes new files, which costs more than deleting a few rows.
EMPTY_TABLES = """
DO $$ DECLARE name regclass; BEGIN
    SET LOCAL session_replication_role = replica;
    FOR name IN
        SELECT oid FROM pg_class
        WHERE relkind = 'r' AND relnamespace::regnamespace::text IN ('sellerflow', 'raw') AND relname <> 'migrations'
            AND pg_relation_size(oid) > 0
    LOOP
        EXECUTE format(CASE WHEN pg_relation_size(name) > 1e5 THEN 'TRUNCATE %s CASCADE' ELSE 'DELETE FROM %s' END,
            name);
    END LOOP;
END $$
"""


@pytest.fixture(scope="session")
def feeds_database(postgres):
    with open_database(postgres) as url:
        yield url


@pytest.fixture
def database(feeds_database):
    """These tests change only rows, so they share one database. Emptying it is much cheaper than copying one."""
    with psycopg.connect(feeds_database) as connection:
        connection.execute(EMPTY_TABLES)
    return feeds_database

import pytest

from tests.warehouse.old_schemas import reset_to


@pytest.fixture
def before_migration_0009(shop):
    """The shop's database without the migration that made the totals complete, or any later one."""
    reset_to(shop.database, 8)

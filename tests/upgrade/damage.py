"""The checks of an upgrade can fail. This tests the tests, so `scripts/mutations` runs it, and a plain run does not."""

import pytest
from psycopg.errors import InsufficientPrivilege

from tests.upgrade import test_releases as checks
from tests.upgrade.installations import FIRST, RELEASES, install
from tests.upgrade.scenario import upgraded


def test_the_checks_fail_on_a_database_that_an_upgrade_has_damaged(tmp_path, postgres, prefect_api):
    damage = """
        UPDATE sellerflow.feed_items SET known = '{}' WHERE sku = 'ACCEPTED-2';
        UPDATE sellerflow.report_requests SET report_id = NULL;
        DELETE FROM raw.ad_spend_daily WHERE date = current_date - 9;
        DELETE FROM sellerflow.problems;
        REVOKE SELECT ON analytics.tacos_daily FROM analyst;
    """
    with upgraded(tmp_path, postgres, prefect_api, install(RELEASES[FIRST]), damage=damage) as site:
        for check in (
            checks.test_every_value_reaches_amazon_exactly_once,
            checks.test_the_queued_reports_are_collected_and_no_other_old_day_is_read_again,
            checks.test_the_migrations_keep_every_stored_row,
            checks.test_the_warehouse_equals_amazons_figures,
            checks.test_alerts_carry_on_where_the_release_left_them_and_none_is_false,
            checks.test_the_users_table_views_and_grants_survive,
        ):
            with pytest.raises((AssertionError, InsufficientPrivilege)):
                check(site)

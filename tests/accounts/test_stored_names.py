"""The check of names that every run passes through lets an account that worked go on, or shows a way out."""

import pytest

from sellerflow.errors import SettingsError
from sellerflow.runtime import open_runtime
from sellerflow.settings import parse_settings
from sellerflow.warehouse.migrate import migrations
from tests.support.services import query
from tests.warehouse.test_users_objects import migrate_to


def settings(url, **sellers):
    accounts = {
        name: {"region": "eu", "seller_id": seller, "marketplaces": ["DE"]}
        for name, seller in sellers.items()
    }
    return parse_settings({"database_url": url, "accounts": accounts})


async def run(url, **sellers):
    async with open_runtime(settings(url, **sellers)):
        pass


def feed(database, *names):
    for name in names:
        query(database, "INSERT INTO sellerflow.settlement_lags VALUES (%s, current_date, 1, 1)", name)


def settle(database, *pairs):
    for name, seller in pairs:
        query(
            database,
            "INSERT INTO sellerflow.sources (kind, owner, product, report, first_seen_at, tracked_from) "
            "VALUES ('settlements', %s, %s, 'transactions', now(), current_date)",
            name,
            f"eu {seller}",
        )


@pytest.fixture
async def released(database):
    """A database from before names were stored."""
    await migrate_to(database, migrations()[:8])
    return database


@pytest.mark.parametrize("rights", ["SELECT", "SELECT, INSERT, UPDATE, DELETE"])
@pytest.mark.unmigrated
async def test_a_second_role_keeps_its_rights_through_the_upgrade(released, rights):
    role = f"second_{len(rights)}"
    query(
        released,
        f"CREATE ROLE {role} LOGIN; GRANT USAGE ON SCHEMA sellerflow, raw, analytics TO {role};"
        f"GRANT {rights} ON ALL TABLES IN SCHEMA sellerflow, raw, analytics TO {role}",
    )
    await run(released)

    await run(url := f"{released}{'&' if '?' in released else '?'}user={role}", eu="A")

    assert query(url, "TABLE sellerflow.expected_ad_days") == []
    assert len(query(url, "TABLE sellerflow.account_names")) == ("INSERT" in rights)


@pytest.mark.unmigrated
async def test_an_account_that_went_on_under_a_second_name_without_settlements_goes_on(released):
    settle(released, ("eu", "A"))
    feed(released, "europe")

    await run(released, europe="A")


@pytest.mark.unmigrated
async def test_names_that_were_exchanged_and_put_back_before_the_upgrade_go_on(released):
    settle(released, ("a", "A"), ("b", "B"), ("a", "B"), ("b", "A"))

    await run(released, a="A", b="B")


@pytest.mark.unmigrated
async def test_a_mistyped_seller_id_can_be_corrected_though_the_seller_once_had_a_second_name(released):
    settle(released, ("eu", "A"), ("europe", "A"))

    for seller in ("A", "TYPO", "A"):
        await run(released, eu=seller)


async def test_a_name_that_went_to_another_seller_by_hand_is_refused_every_time(database):
    await run(database, a="A")
    feed(database, "a")

    for _ in range(2):
        with pytest.raises(SettingsError, match="account b is stored under the name a") as refusal:
            await run(database, a="NEW", b="A")

    assert "accounts rename a b" not in str(refusal.value), "which refuses, as the settings have both"


async def test_seller_ids_that_were_mixed_up_can_be_corrected_as_the_message_says(database):
    await run(database, a="B", b="A")
    feed(database, "a", "b")
    with pytest.raises(SettingsError, match=r"Call it b again.*made-up"):
        await run(database, a="A", b="B")

    await run(database, a="X", b="Y")
    await run(database, a="A", b="B")

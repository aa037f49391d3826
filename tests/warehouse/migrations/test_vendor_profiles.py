"""A vendor's or an author's advertising is pulled only on request, and is never set against the seller's sales."""

import pytest

from sellerflow.health.verdict import State
from sellerflow.ingest.probes import Probe
from sellerflow.sources.ads.doctor import check_ads
from tests.support.shop import failures

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(open_shop):
    return open_shop(ads={"retries": 0, "poll_interval": "15m"})


def pulled_profiles(shop):
    return {row.profile_id for row in shop.query("SELECT profile_id FROM raw.ad_spend_daily")}


def assert_tacos_is_that_of(shop, profile):
    own = (
        "SELECT date, sum(cost), sum(sales) AS sales FROM raw.ad_spend_daily WHERE profile_id = %s GROUP BY 1"
    )
    rows = set(shop.query("SELECT date, ad_cost, ad_sales FROM analytics.tacos_daily WHERE ad_cost > 0"))
    assert rows == set(shop.query(own, profile.profile_id)) and len(rows) == 7


def configure_ads(shop, account="eu", **ads):
    shop.configure(accounts={account: {"ads": ads}})


async def warnings_on_ads(shop):
    """What the freshness check and doctor say of ads, other than that all is well."""
    health = await shop.health()
    async with shop.runtime() as runtime:
        findings = await check_ads(Probe(runtime, "eu", 60))
    return (
        [each for each in health.verdicts if each.kind == "ads" and each.state is not State.HEALTHY],
        [each for each in findings.values() if each.fix],
    )


@pytest.mark.parametrize(
    "kind, sub_type", [("vendor", None), ("vendor", "KDP_AUTHOR"), ("seller", "KDP_AUTHOR")]
)
async def test_it_is_left_out_with_a_notice_until_it_is_listed(shop, kind, sub_type):
    (own,) = shop.amazon.ads.profiles
    vendor = shop.amazon.ads.add_profile("eu", "DE", type=kind)
    vendor.sub_type = sub_type
    assert not failures(await shop.night())
    assert {report.profile_id for report in shop.amazon.ads.reports.values()} == {own.profile_id}
    assert shop.query("SELECT DISTINCT complete FROM analytics.ad_performance_daily") == [(True,)]
    (notice,), (finding,) = await warnings_on_ads(shop)
    assert (notice.state, finding.result, bool(notice.dedup_key)) == (State.NOTICE, "warning", True)
    assert f'add "{vendor.profile_id}" to accounts.eu.ads.extra_profiles' in notice.fix == finding.fix

    configure_ads(shop, extra_profiles=[vendor.profile_id])
    assert not failures(await shop.night())
    assert pulled_profiles(shop) == {own.profile_id, vendor.profile_id} and await warnings_on_ads(shop) == (
        [],
        [],
    )
    assert_tacos_is_that_of(shop, own)


async def test_one_that_fails_costs_tacos_nothing_and_one_that_is_skipped_is_not_mentioned(open_shop):
    shop = open_shop(apis=["ads", "sp_api"], ads={"retries": 0})
    (own,) = shop.amazon.ads.profiles
    vendor = shop.amazon.ads.add_profile("eu", "DE", type="vendor")
    configure_ads(shop, extra_profiles=[vendor.profile_id])
    shop.amazon.ads.fail_report = lambda report: report.profile_id == vendor.profile_id
    assert failures(await shop.night())
    assert_tacos_is_that_of(shop, own)
    assert shop.query("SELECT DISTINCT complete FROM analytics.ad_performance_daily") == [(False,)]

    configure_ads(shop, extra_profiles=[], skip=[vendor.profile_id])
    assert not failures(await shop.night())
    assert await warnings_on_ads(shop) == ([], [])


async def test_a_login_with_nothing_else_is_an_alarm_that_says_how_to_list_it(shop):
    shop.amazon.ads.profiles[0].type = "vendor"
    await shop.night()
    (alarm,), (finding,) = await warnings_on_ads(shop)
    assert (alarm.state, finding.result) == (State.STALE, "failed")
    assert "extra_profiles" in alarm.fix


async def test_of_two_accounts_on_one_login_the_one_that_lists_it_gets_it(shop):
    vendor = shop.amazon.ads.add_profile("eu", "DE", type="vendor", seller_id="ENTITY1")
    await shop.night()
    shop.values["accounts"]["books"] = shop.values["accounts"]["eu"] | {"seller_id": "A2"}
    configure_ads(shop, "books", extra_profiles=[vendor.profile_id])
    for _ in range(2):
        await shop.night()
        owners = shop.query(
            "SELECT DISTINCT account FROM raw.ad_spend_daily WHERE profile_id = %s", vendor.profile_id
        )
        assert owners == [("books",)]


@pytest.mark.parametrize("stored_as", ["vendor", "seller"])
async def test_an_upgrade_keeps_pulling_what_it_pulled_and_takes_in_no_other(
    shop, before_migration_0009, stored_as
):
    """The release did not store that a profile is an author's."""
    (own,) = shop.amazon.ads.profiles
    old, new = (shop.amazon.ads.add_profile("eu", "DE", type=kind) for kind in (stored_as, "vendor"))
    old.sub_type = "KDP_AUTHOR"
    for profile in (own, old):
        shop.query(
            "INSERT INTO sellerflow.ad_profiles VALUES (%s, 'eu', 'DE', 'EUR', 'Europe/Paris', %s)",
            profile.profile_id,
            profile.type,
        )
    for _ in range(2):
        assert not failures(await shop.night())
    assert pulled_profiles(shop) == {own.profile_id, old.profile_id}
    assert_tacos_is_that_of(shop, own)
    for (each,) in await warnings_on_ads(shop):
        assert new.profile_id in each.fix and old.profile_id not in each.fix


async def test_an_upgrade_knows_what_was_skipped_and_what_failed_before_its_first_night(
    shop, before_migration_0009
):
    shop.query("""
        INSERT INTO sellerflow.ad_profiles VALUES
            ('1', 'eu', 'DE', 'EUR', 'UTC', 'seller'), ('2', 'eu', 'FR', 'EUR', 'UTC', 'seller');
        INSERT INTO sellerflow.sources (kind, owner, product, report, first_seen_at, tracked_from, last_good_at)
        VALUES ('ads', '1', 'SP', 'campaigns', now(), '2026-10-01', now()),
               ('ads', '2', 'SP', 'campaigns', now(), '2026-10-01', now()),
               ('ads', '2', 'SB', 'campaigns', now(), '2026-10-01', NULL);
        INSERT INTO sellerflow.coverage
        SELECT id, '2026-10-01', now(), 'v3' FROM sellerflow.sources WHERE product = 'SP';
        INSERT INTO raw.ad_spend_daily (account, profile_id, marketplace, ad_product, date, campaign_id, currency, cost)
        SELECT account, profile_id, marketplace, 'SP', '2026-10-01', 'a', 'EUR', 3 FROM sellerflow.ad_profiles
    """)
    totals = "SELECT marketplace, ad_cost FROM analytics.tacos_daily ORDER BY 1"
    assert shop.query(totals) == [("DE", 3), ("FR", 3)]
    await shop.health()
    assert shop.query(totals) == [("DE", 3), ("FR", None)]

"""Checks that compare the warehouse with the sandbox's true figures."""

from datetime import timedelta
from functools import cache

from sellerflow.sandbox.world import MARKETPLACES
from tests.campaign import business_invariants
from tests.support.settlements import assert_settlements_match_sandbox

_COVERAGE = """
SELECT p.marketplace, s.product, c.day, s.report, c.requested_at, (
    SELECT max(r.requested_at) FROM sellerflow.report_requests r
    WHERE r.outcome = 'loaded' AND s.id = ANY (r.source_ids) AND c.day BETWEEN r.start_date AND r.end_date
        AND c.day < (r.requested_at AT TIME ZONE p.timezone)::date
) AS newest_loaded
FROM sellerflow.coverage c
JOIN sellerflow.sources s ON s.id = c.source_id AND s.kind = 'ads'
JOIN sellerflow.ad_profiles p ON p.profile_id = s.owner
"""


def count_open_v1_requests(shop):
    return len(shop.query("SELECT id FROM sellerflow.report_requests WHERE api = 'v1' AND closed_at IS NULL"))


def check_consistent(shop):
    """Check that rows and coverage agree. Call it after every run, because a later night could repair a violation."""
    if not shop.query("SELECT to_regclass('sellerflow.coverage') AS name")[0].name:
        return
    covered = shop.query(_COVERAGE)
    if covered:
        first, last = min(row.day for row in covered), max(row.day for row in covered)
    truth = cache(lambda report, at: shop.truth(first, last, report=report, at=at))
    for report in shop.settings.ads.reports:
        stored = shop.stored(report)
        for row in (row for row in covered if row.report == report):
            key = tuple(row[:3])
            # Figures change only at a marketplace's midnight, so rounding to the hour is safe and lets the cache hit.
            true = truth(report, row.requested_at.replace(minute=0, second=0, microsecond=0)).get(key)
            assert stored.pop(key, None) == true, f"coverage and rows disagree: {row}"
            assert row.requested_at >= (row.newest_loaded or row.requested_at), (
                f"an older report replaced a newer one: {row}"
            )
        assert not stored, f"coverage and rows disagree: no coverage for {list(stored)}"
    business_invariants.check_consistent(shop)


def check_complete(shop):
    settings, now = shop.settings, shop.clock.now()
    for report in settings.ads.reports:
        stored = shop.stored(report)
        true = shop.truth(
            min(day for *_, day in stored) - timedelta(settings.ads.history_days), now.date(), report=report
        )
        due = {
            key: figures
            for key, figures in true.items()
            if key in stored
            or 1 <= (MARKETPLACES[key[0]].day(now) - key[2]).days <= settings.ads.history_days
        }
        assert stored == due, f"the warehouse differs from Amazon: {sorted(stored.items() ^ due.items())}"
    # The scenario lasts longer than `history_days`, and a day that the first night missed must be healed all the same.
    (first,) = shop.query(
        "SELECT min(tracked_from) AS day FROM sellerflow.sources WHERE kind = 'settlements'"
    )
    assert_settlements_match_sandbox(shop, first.day)


def freeze_trade(shop, since):
    """Stop transactions and changes of orders, so that the truth cannot change between a pull and the comparison."""
    shop.amazon.sp_api.reports.as_of = lambda at: min(at, since)
    finances = shop.amazon.sp_api.finances
    finances.lag = finances.other_lag = timedelta()
    for account in shop.settings.accounts:
        finances.stop_posting(account, since=since)

import itertools
from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from sellerflow.core.days import Window, consecutive_runs, describe_days, plan_windows
from sellerflow.warehouse.coverage import Coverage

FIRST = date(2026, 1, 1)
DAYS = st.sets(st.integers(0, 120).map(lambda offset: FIRST + timedelta(days=offset)), max_size=40)


@given(DAYS, st.integers(1, 31))
def test_windows_are_legal_and_cover_every_day_once(days, max_days):
    windows = plan_windows(days, max_days)

    covered = [day for window in windows for day in window]
    assert days <= set(covered)
    assert len(covered) == len(set(covered))
    assert all(len(window) <= max_days and {window.start, window.end} <= days for window in windows)


@given(DAYS, st.integers(1, 31))
def test_no_fewer_windows_would_do(days, max_days):
    """No legal window can hold two of these ends, so each needs its own."""
    ends = [window.end for window in plan_windows(days, max_days)]

    assert all((later - earlier).days >= max_days for later, earlier in itertools.pairwise(ends))


@given(DAYS, st.integers(-10, 130), st.integers(-1, 140))
def test_missing_days_are_exactly_the_uncovered_ones(covered, offset, length):
    window = Window(FIRST + timedelta(days=offset), FIRST + timedelta(days=offset + length))
    coverage = Coverage(1, None, FIRST, None, None, "", tuple(consecutive_runs(covered)))

    assert coverage.missing(window) == [day for day in window if day not in covered]


def test_days_are_described_as_runs():
    days = [FIRST + timedelta(days=offset) for offset in (0, 1, 2, 5)]

    assert describe_days(days) == "4 days (2026-01-01 to 2026-01-03, 2026-01-06)"

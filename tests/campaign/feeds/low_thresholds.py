"""Lowers the product's size thresholds, so that a small catalogue takes the paths of a very large one."""

import random
from contextlib import contextmanager
from datetime import timedelta

import pytest

from sellerflow.feeds.inputs import price_columns
from sellerflow.feeds.model import messages, pacing
from sellerflow.feeds.readback import first_readings, listing_reports
from sellerflow.feeds.record import prices
from sellerflow.feeds.record.large_prices import LargePrices
from sellerflow.feeds.store import backlog
from sellerflow.files import tables

_MESSAGES_PER_FEED = 60
"""Two feeds for a large catalogue. With more, Amazon's quota would outlast the runs that a recovery gets."""


@contextmanager
def low_thresholds(harness, size, *, reports_fail):
    """`size` is the number of SKUs in a catalogue."""
    piece = size * 2 // 5
    harness.configure(feeds={"report_from": piece})
    reports, rng = harness.amazon.sp_api.reports, random.Random(harness.rng.random())
    # A small catalogue is read in seconds, so a report is of use only if it is ready at once.
    chance = 0.08 if reports_fail else 0
    reports.queue_time = lambda _: timedelta(minutes=10 if rng.random() < chance else 0)
    reports.ending = lambda _: "FATAL" if rng.random() < chance else None
    # The orders' report, which these seeds do not pull, has the same operations.
    calls = harness.injector.source_calls
    calls |= {operation: "a listings report" for operation, source in calls.items() if source == "orders"}
    with pytest.MonkeyPatch.context() as patch:
        for module in (backlog, first_readings, listing_reports, pacing):
            patch.setattr(module, "SKUS_PER_READING", piece)
        for module in (backlog, messages):
            patch.setattr(module, "MAX_MESSAGES", _MESSAGES_PER_FEED)
        patch.setattr(backlog, "_SCANS", 1)
        patch.setattr(listing_reports, "_SAMPLE_SIZE", 3)
        patch.setattr(listing_reports, "_ROWS_PER_TRANSACTION", piece)
        patch.setattr(prices, "LARGE", 4)
        patch.setattr(tables, "COLUMNS_FROM", 4)
        _count_paths(patch, harness.counts)
        yield


def _count_paths(patch, counts):
    def count(path, owner, name, taken=bool):
        original = getattr(owner, name)

        async def counting(*args, **options):
            result = await original(*args, **options)
            counts[path] += taken(result)
            return result

        patch.setattr(owner, name, counting)

    def parse_columns(*args, original=price_columns.parse_columns):
        found = original(*args)
        counts["price file parsed by column"] += bool(found)
        return found

    patch.setattr(price_columns, "parse_columns", parse_columns)
    count("prices read from a listings report", listing_reports.ListingReports, "_store", lambda _: True)
    count("first prices copied without a merge", LargePrices, "copy_first")
    count("repeated prices recorded without a merge", prices, "_stage_differences")
    count("step from a kept scan", backlog.Backlog, "is_current")

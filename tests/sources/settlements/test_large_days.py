"""A day that takes several pages to read and several batches to store."""

from datetime import date

import psycopg
import pytest

from sellerflow.core.days import Window
from sellerflow.sources.settlements import load, spool
from tests.support.settlements import money
from tests.support.shop import failures

DAY = date(2026, 10, 30)
STORED = "SELECT transaction_id, amount FROM raw.settlement_events ORDER BY 1"


@pytest.fixture
def pull(shop, finances, monkeypatch):
    """Reads the day from these pages, and stores it two transactions at a time. Returns the failures."""
    monkeypatch.setattr(load, "_BATCH", 2)
    shop.configure(settlements={"retries": 0})

    async def pull_(*pages, on_page=lambda: None):
        left = list(pages)
        finances.empty_pages = len(pages) - 1
        finances.edit_page = lambda _, page: on_page() or page | {"transactions": left.pop(0)}
        shop.clock.advance(minutes=1)
        return failures(await shop.backfill(Window(DAY, DAY)))

    return pull_


def sale(id, amount=1, **fields):
    return {"transactionId": id, "totalAmount": money(amount), **fields}


async def test_the_day_equals_the_answer_whatever_the_pages_and_batches(shop, pull):
    assert not await pull([sale(id) for id in "gfed"], [sale(id) for id in "cba"])
    late = sale("a", 5, postedDate="2026-10-30T20:00:00Z")
    earlier = sale("a", 7, postedDate="2026-10-30T23:00:00+09:00")

    assert not await pull([late, sale("h"), sale(None, 3)], [sale("d")], [sale(None, 3), earlier])

    assert [(id[:10], amount) for id, amount in shop.query(STORED)] == [
        *[("a", 7), ("d", 1), ("h", 1)],
        *[("sellerflow", 3)] * 2,
    ]
    ((newest,),) = shop.query("SELECT newest_posted_at FROM sellerflow.settlement_days")
    assert newest.timestamp() % 86400 == 14 * 3600


async def test_a_day_that_shrinks_loses_its_rows_however_many_batches_they_fill(shop, pull):
    assert not await pull([sale(id) for id in "abcdefghijklmnopqrs"])
    assert not await pull([sale("k"), sale("z")])
    assert shop.query(STORED) == [("k", 1), ("z", 1)]


async def test_a_release_is_paired_across_batches_and_unpaired_when_its_original_goes(shop, pull):
    order = {"relatedIdentifiers": [{"relatedIdentifierName": "ORDER_ID", "relatedIdentifierValue": "1"}]}
    release = sale("a", transactionStatus="RELEASED", **order)
    original = sale("z", transactionStatus="DEFERRED_RELEASED", **order)
    paired = "SELECT paired_transaction_id FROM raw.settlement_events WHERE transaction_id = 'a'"

    await pull([release, sale("b"), sale("c"), original])
    assert shop.query(paired) == [("z",)]

    await pull([release, sale("b"), sale("c")])
    assert shop.query(paired) == [(None,)]


async def test_a_failure_in_the_last_batch_leaves_the_old_day(shop, pull):
    await pull([sale("a"), sale("b")])
    too_many = {"items": [{"contexts": [{"quantityShipped": 2**63}]}]}

    (failed,) = await pull([sale("a", 2), sale("c"), sale("d"), sale("e"), sale("z", **too_many)])

    assert "out of range" in failed.cause
    assert shop.query(STORED) == [("a", 1), ("b", 1)]


async def test_no_transaction_is_open_while_amazon_is_asked(shop, pull, database):
    busy = (
        "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND xact_start IS NOT NULL"
    )
    seen = []
    with psycopg.connect(database, autocommit=True) as watcher:
        busy += " AND backend_type = 'client backend' AND pid <> pg_backend_pid()"
        pages = [sale("a"), sale("b")], [sale("c"), sale("d")], [sale("e")]
        assert not await pull(*pages, on_page=lambda: seen.extend(watcher.execute(busy).fetchone()))
    assert seen == [0, 0, 0]


async def test_a_listing_that_starts_again_forgets_its_earlier_pages(shop, finances, clock):
    pages = [[sale("gone"), sale(None)], [sale("kept"), sale(None)], []]

    def serve(_, page):
        if len(pages) == 3:
            clock.advance(minutes=6)
        return page | {"transactions": pages.pop(0)}

    finances.empty_pages, finances.edit_page = 1, serve
    assert not failures(await shop.backfill(Window(DAY, DAY)))
    assert [id[:10] for id, _ in shop.query(STORED)] == ["kept", "sellerflow"]


async def test_a_full_temporary_folder_is_named_and_leaves_the_old_day(shop, pull, monkeypatch):
    await pull([sale("a")])
    monkeypatch.setitem(spool._SQL, "create", f"{spool._SQL['create']}; PRAGMA max_page_count = 8")

    (failed,) = await pull([sale("b", description="x" * 100_000)])

    assert "disk is full" in failed.cause
    assert "TMPDIR" in failed.cause
    assert shop.query(STORED) == [("a", 1)]


async def test_only_nul_is_dropped_from_text(shop, pull):
    text = "\\u0000 \\\0 \\\\\0u0000"
    assert not await pull([sale("a", description=text)])
    assert shop.query("SELECT description FROM raw.settlement_events") == [(text.replace("\0", ""),)]

"""A large price file, which is parsed by column, is still one snapshot."""

import asyncio

import pytest

from sellerflow.errors import BadInput
from sellerflow.feeds import enqueue
from sellerflow.feeds.model.change import Prices
from sellerflow.feeds.record import snapshot
from sellerflow.feeds.record.prices import LARGE
from sellerflow.settings import Settings

pytestmark = pytest.mark.slow
MANY = LARGE + 10


@pytest.fixture
def record_file(merchant, tmp_path):
    async def record(*rows, **options):
        path = tmp_path / "prices.csv"
        path.write_text("\n".join(["sku,marketplace,price,as_of", *rows]))
        settings = Settings.model_validate(merchant.values)
        return await asyncio.to_thread(enqueue, "price", path, account="eu", settings=settings, **options)

    return record


def rows(count, price, day="2026-01-01"):
    return [f"S{n},DE,{price},{day}" for n in range(count)]


async def test_it_is_one_load(merchant, record_file):
    # A row that is there twice counts once.
    assert (await record_file(*rows(MANY + 1, 20), *rows(2, 20))).changed == MANY + 1

    again = await record_file(*rows(5, 21, "2026-01-03"), *rows(MANY + 3, 21, "2026-01-02")[5:])

    assert (again.changed, again.superseded, again.unchanged) == (MANY + 3, MANY + 1, 0)
    loads = await merchant.query("SELECT * FROM sellerflow.feed_loads ORDER BY id")
    assert [(load.items, load.newest_as_of.day, load.superseded) for load in loads] == [
        (MANY + 1, 1, {}),
        (MANY + 3, 3, {"DE": MANY + 1}),
    ]


@pytest.mark.parametrize("twice", [0, 1], ids=["by column", "row by row"])
async def test_it_is_parsed_before_the_account_is_locked(record_file, monkeypatch, twice):
    """Postgres would end the transaction of a file that takes long to parse, and sell-outs would wait meanwhile."""
    order, parse, lock = [], Prices.json, snapshot.lock_account
    monkeypatch.setattr(Prices, "json", lambda values: order.append("parse") or parse(values))
    monkeypatch.setattr(snapshot, "lock_account", lambda *given: order.append("lock") or lock(*given))

    assert (await record_file(*rows(MANY, 20), *rows(twice, 20))).changed == MANY
    assert (order[0], order[-1]) == ("parse", "lock")


async def test_a_later_one_writes_only_the_rows_that_it_changes(merchant, record_file):
    await record_file(*rows(MANY, 20))

    again = await record_file(*rows(3, 21, "2026-01-03"), *rows(MANY, 20, "2026-01-03")[3:])

    assert (again.changed, again.unchanged) == (3, MANY - 3)
    written = "SELECT count(*) AS items FROM sellerflow.feed_items GROUP BY xmin::text ORDER BY 1"
    assert [row.items for row in await merchant.query(written)] == [3, MANY - 3]
    # It is newer than what is written in those rows, but older than the snapshot that repeated them.
    assert (await record_file(*rows(10, 22, "2026-01-02"))).outdated == 10


async def test_a_price_that_is_newer_than_the_file_stays_and_counts_as_outdated(merchant, record_file):
    await record_file(*rows(MANY, 20))
    await record_file(*rows(2, 20, "2026-01-05"))

    again = await record_file(*rows(MANY, 20, "2026-01-03"))

    assert (again.outdated, again.unchanged) == (2, MANY - 2)


async def test_one_with_few_values_records_those(merchant, record_file):
    assert (await record_file(*rows(MANY, ""), "A\\B,DE,5,2026-01-01")).changed == 1
    assert [row.sku for row in await merchant.query("SELECT sku FROM sellerflow.feed_items")] == ["A\\B"]


async def test_unusual_skus_are_stored_and_compared_as_they_are(merchant, record_file):
    skus = ["A\\B", "Größe 1", "\\N"]
    for price, changed in ((5, MANY + 3), (6, 3), (6, 0)):
        unusual = [f"{sku},DE,{price},2026-01-01" for sku in skus]
        assert (await record_file(*rows(MANY, 20), *unusual)).changed == changed
    stored = await merchant.query("SELECT sku FROM sellerflow.feed_items WHERE wanted ->> 'price' = '6.00'")
    assert sorted(row.sku for row in stored) == skus


@pytest.mark.parametrize("count", [10, MANY])
def test_only_a_large_one_imports_arrow(open_shop, sellerflow, tmp_path, count):
    sellerflow.write_settings(open_shop({"eu": ["DE"]}, apis=("sp_api",)).values)
    path = tmp_path / "prices.csv"
    path.write_text("\n".join(["sku,marketplace,price,as_of", *rows(count, 20)]))

    done = sellerflow.cold(
        "feeds", "enqueue", "price", str(path), "--account", "eu", PYTHONPROFILEIMPORTTIME="1"
    )

    assert f"{count:,} changed" in done.stdout
    assert (" pyarrow\n" in done.stderr) == (count == MANY)


@pytest.mark.parametrize("last", ["X,DE,free,2026-01-01", "S0,DE,25,2026-01-01"])
async def test_a_bad_last_row_undoes_the_earlier_ones(merchant, record_file, last):
    with pytest.raises(BadInput, match=f"row {MANY + 2}"):
        await record_file(*rows(MANY, 20), last)
    assert not await merchant.query("SELECT FROM sellerflow.feed_items")

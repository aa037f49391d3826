import msgspec
import pytest

from sellerflow.feeds.model.messages import Item, build_documents

SALE = {"sale_price": "18", "sale_start": "2026-11-01", "sale_end": "2026-12-01"}


@pytest.mark.parametrize(
    ("wanted", "count", "first"),
    [
        ({"price": "20.00"}, 25_001, 25_000),
        ({"price": "20.00", "min_price": "9", "max_price": "99", **SALE}, 25_000, None),
    ],
)
def test_documents_are_split_by_count_and_by_size(clock, wanted, count, first):
    items = [Item(f"SKU-{number}", 1, clock.now(), wanted, {}) for number in range(count)]
    one, two = build_documents("A1", "price", "DE", items)
    assert [*one.items, *two.items] == items
    assert len(one.items) == first if first else 10 * 2**20 - 1000 < len(one.content) < 10 * 2**20
    assert msgspec.json.decode(two.content)["messages"][0]["messageId"] == 1

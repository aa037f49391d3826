"""Stock and listings wait in a temporary file until all of them have been read."""

from pathlib import Path

import pytest

from sellerflow.errors import Transient

FULL = Path("/dev/full")
TITLE = "Grüße\\ \u2028\x85\r\n\t" + "x" * 1000


def listings(count):
    attributes = {"item_name": [{"value": TITLE}]}
    row = {"marketplace": "DE", "operation": "patch", "product_type": "RUG", "attributes": attributes}
    return [row | {"sku": f"S{number}"} for number in range(count)]


async def test_more_than_fits_in_memory_is_stored_as_it_was_given(merchant):
    assert (await merchant.enqueue("listing", listings(600))).changed == 600
    found = await merchant.query(
        "SELECT DISTINCT jsonb_path_query_first(wanted, 'strict $.**.value') FROM sellerflow.feed_items"
    )
    assert found == [(TITLE,)]


@pytest.mark.skipif(not FULL.exists(), reason="needs a full disk")
async def test_a_full_temporary_folder_is_named_and_records_nothing(merchant, monkeypatch):
    def on_full_disk(mode, encoding, newline, **_):
        return FULL.open(mode, encoding=encoding, newline=newline)

    monkeypatch.setattr("tempfile.TemporaryFile", on_full_disk)
    with pytest.raises(Transient, match=r"No space left on device.*TMPDIR"):
        await merchant.enqueue("listing", listings(600))
    assert not await merchant.query("SELECT FROM sellerflow.feed_items")

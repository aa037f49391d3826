import os
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from sellerflow.feeds.inputs import Options, read_file, read_rows
from sellerflow.feeds.model.change import Snapshot
from sellerflow.settings import Account

NOON = datetime(2027, 1, 10, 12, tzinfo=UTC)


@pytest.fixture
def read_input(tmp_path):
    """Reads a path, a file's content or rows to the end, and gives the snapshot with its changes."""

    def read_input(
        kind, data, *, stores=("DE", "GB"), now=NOON, saved=None, as_of=None, name="input.txt", **given
    ):
        history = {
            "former_marketplaces": frozenset(given.pop("former_marketplaces", ())),
            "future_times": given.pop("future_times", {}),
        }
        snapshot = Snapshot("", **history)
        if isinstance(data, str | bytes):
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
            data = tmp_path / name
            since = (saved or now - timedelta(hours=1)) - datetime.fromtimestamp(0, UTC)
            os.utime(data, ns=(since // timedelta(microseconds=1) * 1000,) * 2)
        read = read_rows if isinstance(data, list) else read_file
        account = Account(region="eu", seller_id="A1", marketplaces=list(stores))
        options = Options(**given, snapshot=snapshot)
        zone = ZoneInfo("Europe/Berlin")
        changes = list(read(kind, data, account, now=now, zone=zone, as_of=as_of, options=options))
        by_key = {}
        for change in changes:
            key = change.sku if kind == "inventory" else (change.sku, change.marketplace)
            by_key.setdefault(key, {}).update(change.values)
        found = vars(snapshot) | {"changes": changes, "values": by_key, "notes": " ".join(snapshot.notes)}
        return SimpleNamespace(**found)

    return read_input

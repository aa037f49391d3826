import os
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest

from sellerflow.feeds.inputs.reading import read_snapshot
from sellerflow.settings import Account

NOON = datetime(2027, 1, 10, 12, tzinfo=UTC)


@pytest.fixture
def read_input(tmp_path):
    """Reads a path, a file's content or rows to the end, and gives the snapshot with its changes."""

    def read_input(
        kind, data, *, stores=("DE", "GB"), now=NOON, saved=None, as_of=None, name="input.txt", **given
    ):
        former, future_times = frozenset(given.pop("former_marketplaces", ())), given.pop("future_times", {})
        if isinstance(data, str | bytes):
            (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
            data = tmp_path / name
            since = (saved or now - timedelta(hours=1)) - datetime.fromtimestamp(0, UTC)
            os.utime(data, ns=(since // timedelta(microseconds=1) * 1000,) * 2)
        account = Account(region="eu", seller_id="A1", marketplaces=list(stores))
        snapshot = read_snapshot(
            kind, data, account, now=now, zone=ZoneInfo("Europe/Berlin"), as_of=as_of, **given
        )
        snapshot.former_marketplaces, snapshot.future_times = former, future_times
        changes = list(snapshot.changes)
        by_key = {}
        for change in changes:
            key = change.sku if kind == "inventory" else (change.sku, change.marketplace)
            by_key.setdefault(key, {}).update(change.values)
        found = vars(snapshot) | {"changes": changes, "values": by_key, "notes": " ".join(snapshot.notes)}
        return SimpleNamespace(**found)

    return read_input

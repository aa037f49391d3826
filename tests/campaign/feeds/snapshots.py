"""Simulates the seller's systems, which choose values and record them as rows and as files."""

import asyncio
import csv
import os
from datetime import timedelta
from decimal import Decimal
from itertools import count
from zoneinfo import ZoneInfo

from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.files import tables
from tests.campaign.feeds.desired_state import FIELDS, Key

MAX_SOLD_OUT = 4
"""Few enough zeros that no guard holds them."""
_CENT = Decimal("0.01")


class Snapshots:
    def __init__(self, harness, desired):
        self._harness, self._desired, self._rng = harness, desired, harness.rng
        self._catalogue, self._runtime = harness.amazon.sp_api.catalogue, harness.runtime
        self._serial = count(1)
        # The quantities are far apart, so that orders never turn one of them into another.
        self._quantities = iter(self._rng.sample(range(100, 50_000, 100), 499))
        self._initial_skus = {account: self._catalogue.skus(account) for account in harness.accounts}
        self.changeable = [
            key for account in harness.accounts for kind in FIELDS for key in self.initial_keys(account, kind)
        ]
        """The keys that ordinary changes choose from."""
        self.reserved = set()
        """The keys that an event is using, which ordinary changes leave alone."""
        self.other_fields = {}
        """By key, extra columns to add to each of its rows."""
        self.local_times = False

    def initial_keys(self, account, kind, marketplace=None):
        """The keys of the SKUs that the account began with."""
        stores = self._harness.accounts[account]
        codes = {"inventory": [""], "price": [marketplace] if marketplace else stores, "listing": stores[:1]}
        return [Key(account, kind, code, sku) for code in codes[kind] for sku in self._initial_skus[account]]

    def new_sku(self, name):
        return f"{name}-{next(self._serial)}"

    def new_values(self, keys):
        """For each key, a value that it never had and that no guard has reason to hold."""
        quantity, title = next(self._quantities), f"Title {next(self._serial)}"
        return {
            key: self._next_price(key)
            if key.kind == "price"
            else quantity
            if key.kind == "inventory"
            else title
            for key in keys
        }

    def prices_times(self, keys, factor):
        return {key: round(self._price(key) * Decimal(factor), 2) for key in keys}

    async def change(self, kinds=tuple(FIELDS), *, everything=False):
        """Record an ordinary snapshot of each kind for each account. Stock may have a sell-out."""
        rng, desired = self._rng, self._desired
        for account in self._harness.accounts:
            for kind in kinds:
                keys = [
                    key for key in self.changeable if key[:2] == (account, kind) and key not in self.reserved
                ]
                size = len(keys) if everything else rng.choice([2, 3, 5, len(keys)])
                if not (keys := rng.sample(keys, min(size, len(keys)))):
                    continue
                values = self.new_values(keys)
                sold_out = sum(desired.newest(key) == 0 for key in desired.keys(account, kind))
                if kind == "inventory" and sold_out < MAX_SOLD_OUT and rng.random() < 0.6:
                    values[keys[0]] = 0
                await self.want(values)

    async def want(self, values, blocked_by=None):
        """Record new values, all of one account and kind."""
        for key, value in values.items():
            if key.kind == "inventory":
                self._catalogue.set_on_hand(key.account, key.sku, value)
        added = self._desired.want(values, blocked_by)
        await self.record_rows(values)
        self._desired.confirm(added)

    async def record_again(self, account, kind):
        """Record the newest prices or titles again, as a scheduled source does. That includes the held ones."""
        await self.record_rows({key: self._desired.newest(key) for key in self._desired.keys(account, kind)})

    async def export_stock(self, account):
        """Record a file of all the stock on hand, which is the last snapshot's less the orders since."""
        stock = self.on_hand(account)
        desired = self._desired
        added = desired.want({key: units for key, units in stock.items() if units != desired.newest(key)})
        await self.record_file(account, self.write_stock_file(stock), zero_missing=True)
        desired.confirm(added)

    def on_hand(self, account):
        return {
            key: self._catalogue.on_hand(account, key.sku) for key in self._desired.keys(account, "inventory")
        }

    async def record_outdated(self):
        """Record a snapshot that is older than all the others. Its values must never be sent."""
        account, kind = self._rng.choice(list(self._harness.accounts)), self._rng.choice(list(FIELDS))
        outdated = {
            key: self._desired.history[key][0].value - 5 * _CENT
            if kind == "price"
            else {"inventory": 99_999, "listing": "Outdated"}[kind]
            for key in self.initial_keys(account, kind)
        }
        await self.record_rows(outdated, as_of=self._harness.started_at - timedelta(minutes=1))
        self._harness.counts["outdated snapshot"] += 1

    async def record_rows(self, values, as_of=None, **cells):
        """Record rows in the product, without changing the desired state."""
        now = self._harness.tick()
        if self.local_times:
            now = now.astimezone(ZoneInfo(self._runtime.settings.timezone)).replace(tzinfo=None)
        rows = [
            _row(key, value, as_of or now) | self.other_fields.get(key, {}) | cells
            for key, value in values.items()
        ]
        account, kind, *_ = next(iter(values))
        # Only a file is parsed by column, and only a seed with low thresholds has enough prices for that.
        data = self._write_price_file(rows) if kind == "price" and len(rows) >= tables.COLUMNS_FROM else rows
        await self._record(
            lambda: record(self._runtime, account, kind, read_input(self._runtime, account, kind, data))
        )

    def _write_price_file(self, rows):
        file = self._harness.folder / f"prices-{next(self._serial)}.csv"
        with file.open("w", newline="") as stream:
            writer = csv.DictWriter(stream, list({name: None for row in rows for name in row}))
            writer.writeheader()
            writer.writerows(rows)
        saved = self._harness.tick().timestamp()
        os.utime(file, (saved, saved))
        return file

    def write_stock_file(self, stock, *, ahead=timedelta()):
        """Write a stock file. It has no `as_of` column, so the product takes its age from its modification time."""
        lines = [
            f"{key.sku},{units},{self.other_fields.get(key, {}).get('lead_time_days', '')}\n"
            for key, units in stock.items()
        ]
        file = self._harness.folder / f"stock-{next(self._serial)}.csv"
        file.write_text("".join(["sku,quantity,lead_time_days\n", *lines]))
        saved = (self._harness.tick() + ahead).timestamp()
        os.utime(file, (saved, saved))
        return file

    async def record_file(self, account, file, *, zero_missing):
        def recording():
            snapshot = read_input(self._runtime, account, "inventory", file)
            return record(self._runtime, account, "inventory", snapshot, zero_missing=zero_missing)

        await self._record(recording)

    async def _record(self, recording):
        if self._rng.random() < 0.1:
            try:
                await asyncio.wait_for(recording(), self._rng.uniform(0, 0.03))
            except TimeoutError:
                self._harness.counts["killed recording"] += 1
        await recording()

    def _price(self, key):
        if key in self._desired.history:
            return self._desired.newest(key)
        return self._catalogue.price(key.account, key.sku, key.marketplace)

    def _next_price(self, key):
        price, used = self._price(key), {wanted.value for wanted in self._desired.history.get(key, [])}
        return next(new for cents in count(1) if (new := price + cents * _CENT) not in used)


def _row(key, value, as_of):
    row = {"sku": key.sku, "as_of": as_of.isoformat()} | (
        {"marketplace": key.marketplace} if key.marketplace else {}
    )
    if key.kind != "listing":
        return row | {FIELDS[key.kind]: str(value)}
    attributes = {"item_name": [{"value": value}]}
    return row | {"operation": "PARTIAL_UPDATE", "product_type": "KITCHEN", "attributes": attributes}

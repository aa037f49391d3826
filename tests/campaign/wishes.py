"""What the seller asks for, kept apart from the product's own records, and checked against Amazon's."""

from collections import defaultdict
from datetime import timedelta
from decimal import Decimal
from itertools import count

FIELDS = {"inventory": "quantity", "price": "price", "listing": "item_name"}


class Wishes:
    def __init__(self, amazon, accounts, dice):
        self._catalogue, self._feeds = amazon.sp_api.catalogue, amazon.sp_api.feeds
        self._accounts, self._dice = accounts, dice
        self._serial = count(1)
        self._history = defaultdict(list)
        """Every value wanted, oldest first, by account, kind, marketplace and SKU."""
        self._recorded = {}
        """The place in that history of the last value that is known to be recorded."""
        self._recorded_at_upload = {}
        self._floors = {}

    def change(self, account, kind, now):
        """The rows of a snapshot that gives some SKUs a value they never had, or sells one out."""
        dice, serial, skus = self._dice, next(self._serial), self._catalogue.skus(account)
        stores = self._accounts[account]
        places = {"inventory": [""], "price": stores, "listing": stores[:1]}[kind]
        rows = []
        for place in places:
            for index, sku in enumerate(dice.sample(skus, dice.choice([2, 5, len(skus)]))):
                value = {
                    "inventory": 0 if index == 0 and dice.random() < 0.5 else serial,
                    "price": 40 + Decimal(serial) / 100,
                    "listing": f"Title {serial}",
                }[kind]
                self._history[account, kind, place, sku].append(value)
                rows.append(_row(kind, place, sku, value, now))
        return rows

    def latecomer(self, account, kind, began):
        """A snapshot from before all the others, of values that must never go out."""
        value = {"inventory": 9999, "price": Decimal("39.99"), "listing": "Outdated"}[kind]
        keys = [key for key in self._history if key[:2] == (account, kind)]
        return [_row(*key[1:], value, began - timedelta(minutes=1)) for key in keys]

    def stock_again(self, account, now):
        stock = {key: values for key, values in self._history.items() if key[:2] == (account, "inventory")}
        return [_row(*key[1:], values[-1], now) for key, values in stock.items()]

    def note_recorded(self):
        self._recorded = {key: len(values) - 1 for key, values in self._history.items()}

    def note_call(self, operation, account):
        if operation == "upload":
            self._recorded_at_upload[account] = self._recorded

    def note_feed(self, feed):
        """A feed is checked once more after its upload, so it holds nothing that was outdated by then."""
        self._floors[feed.id] = self._recorded_at_upload[feed.account]

    def check_order(self):
        reached = defaultdict(int)
        for write in sorted(
            [*self._catalogue.history, *self._catalogue.ignored], key=lambda write: write.turn
        ):
            for kind, field in FIELDS.items():
                if field not in write.values:
                    continue
                key = (write.account, kind, "" if kind == "inventory" else write.marketplace, write.sku)
                value, wanted = _plain(write.values[field]), self._history.get(key, [])
                assert value in wanted[reached[key] :], (
                    f"an older value was sent after a newer one: {key} got {value} of {wanted}"
                )
                floor = max(reached[key], self._floors.get(write.feed_id, {}).get(key, 0))
                assert value in wanted[floor:], f"a stale value went out: {key} got {value} of {wanted}"
                reached[key] = wanted.index(value, floor)

    def check_live(self):
        assert self._history
        for (account, kind, place, sku), values in self._history.items():
            listing = self._catalogue.listing(account, sku, place or self._accounts[account][0])
            live = (
                _plain(listing.attributes["item_name"])
                if kind == "listing"
                else getattr(listing, FIELDS[kind])
            )
            assert live == values[-1], (
                f"Amazon differs from the desired state: {account} {kind} {place} {sku} is {live} of {values}"
            )


def _row(kind, place, sku, value, as_of):
    row = {"sku": sku, "as_of": as_of.isoformat()} | ({"marketplace": place} if place else {})
    if kind != "listing":
        return row | {FIELDS[kind]: str(value)}
    attributes = {"item_name": [{"value": value}]}
    return row | {"operation": "PARTIAL_UPDATE", "product_type": "KITCHEN", "attributes": attributes}


def _plain(value):
    return value[0]["value"] if isinstance(value, list) else value

"""A large snapshot writes nothing to the rows that it repeats. No rule may notice that."""

import asyncio
import csv
import random
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

import pytest
from psycopg.sql import SQL

from sellerflow.errors import BadInput
from sellerflow.feeds.record import prices
from sellerflow.feeds.record.snapshot import record
from sellerflow.feeds.record.sources import read_input
from sellerflow.feeds.store import guards
from sellerflow.files import tables

STORES = ("DE", "FR")
LARGE = 4
SEEDS = [0, 1, *(pytest.param(seed, marks=pytest.mark.release) for seed in range(2, 12))]
LISTINGS = "SELECT * FROM analytics.listings WHERE kind = 'price'"
BEHIND = """
    SELECT FROM sellerflow.feed_items JOIN sellerflow.feed_accounts USING (account)
    WHERE repeated AND as_of < prices_as_of
"""
# `outcome` is only read for the latest load, and `since` and `load_id` only while a row is pending.
STATES = SQL("""
    SELECT to_jsonb(i) - '{repeated,outcome,since,load_id,changed_in}'::text[] || jsonb_build_object(
        'as_of', sellerflow.feed_as_of(i, a.prices_as_of), 'changed_in', nullif(changed_in, latest),
        'pending', CASE
            WHEN pending THEN ROW(since, nullif(load_id, latest), CASE load_id WHEN latest THEN outcome END)
        END
    ) AS state
    FROM sellerflow.feed_items i JOIN sellerflow.feed_accounts a USING (account),
        (SELECT max(id) AS latest FROM sellerflow.feed_loads) l
    ORDER BY sku, marketplace
""")


@pytest.fixture(autouse=True)
def small_is_large(merchant, monkeypatch):
    monkeypatch.setattr(prices, "LARGE", LARGE)
    merchant.set(quota_limit=0, burst_limit=1000, hold_moved_share=1)
    merchant.amazon.sp_api.quotas.lift()


@dataclass
class Row:
    """The rules for one SKU in one marketplace, as the manual gives them."""

    fields: dict = field(default_factory=dict)
    """Each field's value and as_of."""
    accepted: dict = field(default_factory=dict)
    accepted_as_of: datetime | None = None
    sent_at: datetime | None = None
    resend: bool = False
    released: bool = False

    @property
    def wanted(self):
        return {name: value for name, (value, _) in self.fields.items()}

    @property
    def as_of(self):
        return max(as_of for _, as_of in self.fields.values())

    @property
    def pending(self):
        return self.resend or self.wanted != self.accepted

    @property
    def held(self):
        if not self.accepted or self.released:
            return False
        return not 0.5 < float(self.wanted["price"]) / float(self.accepted["price"]) < 2

    def record(self, given, as_of, now, full_resend):
        before, was_pending, older = self.wanted, self.pending, bool(self.fields) and as_of < self.as_of
        for name, value in given.items():
            if name not in self.fields or as_of >= self.fields[name][1]:
                self.fields[name] = (value, as_of)
        due = full_resend or (self.sent_at and self.sent_at.date() < now.date())
        self.resend |= bool(before and due and not older)
        if self.wanted != before:
            self.released = False
            return "changed"
        return "resent" if self.pending and not was_pending else "outdated" if older else "unchanged"

    def send(self, now):
        if self.pending and not self.held:
            self.accepted, self.accepted_as_of, self.sent_at, self.resend = (
                self.wanted,
                self.as_of,
                now,
                False,
            )

    def discard(self):
        if self.pending:
            self.fields = {name: (value, self.accepted_as_of) for name, value in self.accepted.items()}
            self.resend = self.released = False


class Seller:
    """Exports mostly the same prices again and again: whole or in part, on time or late."""

    def __init__(self, merchant, folder, seed):
        self.merchant, self.folder, self.draw = merchant, folder, random.Random(seed)
        self.prices = {(sku, code): {"price": "20.00"} for sku in merchant.skus for code in STORES}
        self.files = 0

    def export(self):
        draw, clock = self.draw, self.merchant.clock
        clock.advance(seconds=10)
        for key in draw.sample(list(self.prices), draw.choice([0, 1, 1, 2, 3, 14])):
            self.prices[key] = {"price": draw.choice(["20.00", "21.00", "22.00", "23.00", "99.00"])}
            if draw.random() < 0.1:
                self.prices[key]["max_price"] = draw.choice(["500.00", "600.00"])
        keys = draw.sample(list(self.prices), draw.choice([24, 24, 24, 22, 20, 8, 2]))
        as_of = clock.now() - timedelta(seconds=draw.choice([0, 0, 0, 0, 5, 10, 15, 35]))
        # Some files end with rows of another age.
        late = draw.choice([[], [], [], keys[-2:]])
        rows = [(key, self.prices[key], as_of - timedelta(seconds=12 * (key in late))) for key in keys]
        self.files += 1
        with (path := self.folder / f"{self.files}.csv").open("w") as file:
            writer = csv.writer(file)
            writer.writerow(["sku", "marketplace", "price", "max_price", "as_of"])
            writer.writerows((*key, given["price"], given.get("max_price"), at) for key, given, at in rows)
        return path, rows, draw.random() < 0.05

    async def enqueue(self, path, full_resend, **options):
        merchant = self.merchant
        snapshot = read_input(merchant.runtime, "eu", "price", path)
        return await record(merchant.runtime, "eu", "price", snapshot, full_resend=full_resend, **options)

    def next_morning(self):
        clock = self.merchant.clock
        clock.advance_to((clock.now() + timedelta(days=1)).replace(hour=6))


@pytest.fixture
def seller(merchant, tmp_path, seed, monkeypatch):
    monkeypatch.setattr(tables, "COLUMNS_FROM", LARGE)
    return Seller(merchant, tmp_path, seed)


@pytest.mark.parametrize("seed", SEEDS)
async def test_any_run_of_snapshots_ends_as_a_model_of_the_rules_does(merchant, seller):
    model = defaultdict(Row)
    marked = 0
    for _ in range(45):
        (step,) = seller.draw.choices(
            ["one", "two", "send", "day", "release", "discard"], [10, 3, 4, 2, 1, 1]
        )
        if step in ("one", "two"):
            files = [seller.export() for _ in range(1 + (step == "two"))]
            results = await asyncio.gather(*(seller.enqueue(path, full) for path, _, full in files))
            done = {
                path.name: (rows, full, result)
                for (path, rows, full), result in zip(files, results, strict=True)
            }
            loads = await merchant.query("SELECT origin FROM sellerflow.feed_loads ORDER BY id")
            for rows, full, result in (done[load.origin] for load in loads[-len(files) :]):
                now = merchant.clock.now()
                counts = Counter(model[key].record(given, as_of, now, full) for key, given, as_of in rows)
                names = ("changed", "resent", "unchanged", "outdated")
                assert Counter({name: getattr(result, name) for name in names}) == counts
        elif step == "send":
            merchant.clock.advance(minutes=30)
            await merchant.send()
            for row in model.values():
                row.send(merchant.clock.now())
        elif step == "day":
            seller.next_morning()
        elif step == "release":
            await merchant.release()
            for row in model.values():
                row.released |= row.held
        else:
            await merchant.discard()
            for key, row in list(model.items()):
                row.discard()
                if not row.fields:
                    del model[key]
        assert {
            (row.sku, row.marketplace): (row.wanted, row.wanted_as_of, row.accepted or {}, row.waits_for)
            for row in await merchant.query(LISTINGS)
        } == {
            key: (
                row.wanted,
                row.as_of,
                row.accepted,
                "held" if row.held else "sender" if row.pending else None,
            )
            for key, row in model.items()
        }
        marked += len(await merchant.query(BEHIND))
    assert marked > 50


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_merge_alone_would_leave_the_same_rows(merchant, seller, monkeypatch):
    """This adds what the model lacks: feeds in flight, failed or rejected, refused fields, audits and undos."""
    merchant.set(max_wait=0, max_attempts=2)
    check, states = guards.check, []

    async def check_and_look(runtime, session, *arguments, **options):
        await check(runtime, session, *arguments, **options)
        states.append([row.state for row in await session.fetch(STATES)])

    monkeypatch.setattr(guards, "check", check_and_look)
    for _ in range(30):
        (step,) = seller.draw.choices(["record", "send", "day", "undo", "reject", "fail"], [8, 6, 2, 1, 1, 1])
        if step == "record":
            path, _, full = seller.export()
            with monkeypatch.context() as patch:
                patch.setattr(prices, "LARGE", 1000)
                merged = await seller.enqueue(path, full, dry_run=True)
            assert replace(await seller.enqueue(path, full), examples=()) == replace(merged, examples=())
            assert states[-1] == states[-2]
        elif step == "send":
            merchant.clock.advance(minutes=seller.draw.choice([0, 20, 20]))
            await merchant.send()
        elif step == "day":
            seller.next_morning()
        elif step == "undo":
            with suppress(BadInput):
                await merchant.undo()
        elif step == "reject":
            for sku in seller.draw.sample(merchant.skus, 2):
                merchant.catalogue.add_listing("eu", sku, min_price=seller.draw.choice([22, 700]))
        else:
            merchant.feeds.add_fault("FATAL")


async def test_a_snapshot_writes_only_the_rows_that_it_changes_or_lacks(merchant):
    offer = {"price": 20, "min_price": "clear", "max_price": 90, "sale_price": 19}
    offer |= {"sale_start": "2026-01-01", "sale_end": "2099-01-01 12:30"}
    await merchant.prices(marketplaces=STORES, skus=merchant.skus, **offer)
    await merchant.send()
    versions = "SELECT sku, marketplace, xmin::text FROM sellerflow.feed_items"
    before = set(await merchant.query(versions))
    changed, lacking, *same = merchant.skus

    rows = [{"sku": sku, "marketplace": code, **offer} for sku in same for code in STORES]
    await merchant.enqueue("price", [*rows, {"sku": changed, "marketplace": "DE", "price": 21}])

    assert {row.sku for row in set(await merchant.query(versions)) - before} == {changed, lacking}


async def test_any_sku_is_stored_as_it_is_written(merchant):
    skus = ["a\\b", "\\N", "\\.", '12"', "with space", "größe-円", "{x,y}"]
    assert (await merchant.prices(20, skus=skus)).changed == 7
    for price in (21, 20):
        rows = [{"sku": sku, "marketplace": "DE", "price": price if "\\" in sku else 20} for sku in skus]
        recorded = await merchant.enqueue("price", rows)
        assert (recorded.changed, recorded.unchanged) == (3, 4)
    stored = {(row.sku, row.wanted["price"], row.wanted_as_of) for row in await merchant.query(LISTINGS)}
    assert stored == {(sku, "20.00", merchant.clock.now()) for sku in skus}


async def test_a_repeat_also_dates_a_field_that_was_older_than_its_row(merchant):
    await merchant.prices(20, STORES, merchant.skus, max_price=90)
    await merchant.prices(20)
    between = merchant.clock.now() + timedelta(seconds=0.5)
    await merchant.prices(20, STORES, merchant.skus, max_price=90)

    assert (await merchant.prices(20, as_of=between, max_price=80)).outdated == 1


async def test_a_delete_that_is_older_than_a_repeat_leaves_the_price(merchant):
    await merchant.prices(20, STORES, merchant.skus)
    between = merchant.clock.now() + timedelta(seconds=0.5)
    await merchant.prices(20, STORES, merchant.skus)

    await merchant.listing("DELETE", as_of=between)

    assert len(await merchant.query(LISTINGS)) == 24

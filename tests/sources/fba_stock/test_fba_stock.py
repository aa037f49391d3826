from datetime import timedelta

import pytest

from sellerflow.core.days import Window
from sellerflow.errors import AnswerLost, EmptyReport, MalformedReport, SettingsError
from sellerflow.health.verdict import State
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.planner import Planner
from sellerflow.sources.fba_stock.connector import CONNECTOR
from tests.sources.fba_stock.adapter import stored, truth
from tests.support.shop import failures


@pytest.fixture
def open_stock(open_shop):
    def open_(*codes):
        shop = open_shop({"eu": codes}, apis=("sp_api",))
        shop.configure(accounts={"eu": {"pull": ["fba_stock"], "settlements": False, "feed_mode": "off"}})
        shop.inventory = shop.amazon.sp_api.fba_inventory
        return shop

    return open_


def summary(sku, units, **details):
    return {"sellerSku": sku, "inventoryDetails": {"fulfillableQuantity": units, **details}}


def serve(shop, **places):
    shop.inventory.edit = lambda code, _: [summary(*item) for item in places.get(code, {}).items()]


def today(shop):
    return {key[1:]: value[0] for key, value in stored(shop).items() if key[0] == shop.clock.now().date()}


async def notices(shop):
    return {each.name: each for each in (await shop.health()).with_state(State.NOTICE)}


async def test_a_pan_european_pool_counts_once_and_britain_apart(open_stock):
    shop = open_stock("DE", "GB", "FR", "PL")
    # Each marketplace lacks some of the pool's SKUs.
    lacks = {"DE": 0, "FR": 1, "PL": 2}
    shop.inventory.edit = lambda code, rows: [row for n, row in enumerate(rows) if n % 3 != lacks.get(code)]
    shop.inventory.page_size = 15

    outcomes = await shop.night()

    assert [(each.name, each.error) for each in outcomes] == [
        ("eu fba_stock EU", None),
        ("eu fba_stock GB", None),
    ]
    assert stored(shop) == truth(shop, "EU", "DE") | truth(shop, "GB", "GB")
    assert not shop.amazon.count("get_inventory_summaries", 429)
    assert not any("startDateTime" in query for query in shop.inventory.queries)
    assert not await notices(shop)


async def test_an_account_that_does_not_ask_for_it_is_neither_pulled_nor_judged(open_stock):
    shop = open_stock("DE")
    shop.configure(accounts={"eu": {"pull": []}})

    assert not await shop.night()
    assert not shop.amazon.calls and not (await shop.health()).verdicts


async def test_missed_days_are_no_gap_and_the_page_shows_which_were_read(open_stock):
    shop = open_stock("DE")
    await shop.night()
    first = shop.clock.now().date()
    shop.skip_to(6, days=4)
    await shop.night()

    assert not await shop.backfill()
    assert not await shop.backfill(Window(first, first)) and "--source fba_stock" in shop.notes[0]
    assert not await shop.stale()
    assert {day for day, *_ in stored(shop)} == {first, shop.clock.now().date()}
    async with shop.runtime() as runtime:
        (section,) = await CONNECTOR.sections(runtime, shop.clock.now())
    tips = [tip.text for tip in section.pictures[0].root.iter("title")]
    assert [tip.split(":")[0] for tip in tips if "loaded" in tip] == ["2026-11-02", "2026-11-06"]


async def test_north_america_is_one_pool_only_where_its_figures_or_the_settings_say_so(open_stock):
    async def pools(**places):
        serve(shop, **places)
        shop.clock.advance(minutes=1)
        assert not failures(await shop.night())
        covered = shop.query("SELECT pool, sku, fba_stock FROM analytics.stock_cover WHERE fba_stock >= 0")
        assert {row[:2]: row[2] for row in covered} == today(shop)
        return {f"{pool} {sku}": units for (pool, sku), units in today(shop).items()}

    shop = open_stock("US", "CA", "MX")
    assert not failures(await shop.night())
    separate = truth(shop, "US", "US") | truth(shop, "CA", "CA") | truth(shop, "MX", "MX")
    assert stored(shop) == separate, "the sandbox's three stocks are much alike"
    us = {"A": 50, "B": 60, "C": 3, "E": 1, "F": 1}
    shared = {f"US {sku}": units for sku, units in us.items()}
    assert await pools(US=us, CA=us | {"A": 48}, MX=us) == shared
    assert await pools(US=us, CA={"A": 0, "B": 6}, MX=us) == shared | {"CA A": 0, "CA B": 6}
    assert await pools(US=us, CA={"B": 0}, MX=us) == shared | {"CA B": 0}, "sold out is not shared"
    assert await pools(US=us, CA={"C": 3}, MX=us) == shared | {"CA C": 3}, "one figure is alike by chance"
    assert await pools(US=us, CA=us, MX=us) == shared
    own_sku = await pools(US=us, CA=dict.fromkeys(us, 0) | {"D": 2}, MX=us)
    assert own_sku == shared | {f"CA {sku}": 0 for sku in us} | {"CA D": 2}

    shop.configure(accounts={"eu": {"fba_pools": ["us+CA"], "marketplaces": ["US", "CA"]}})
    assert await pools(US=us, CA={"A": 5, "D": 0}) == {
        f"CA+US {sku}": n for sku, n in (us | {"D": 0}).items()
    }
    assert not await notices(shop)


@pytest.mark.parametrize(
    ("pools", "cause"), [(["DE+XX"], "'XX' is not a"), (["DE+FR", "de"], "DE is named twice")]
)
def test_bad_pools_are_refused(open_stock, pools, cause):
    shop = open_stock("DE")
    shop.configure(accounts={"eu": {"fba_pools": pools}})
    with pytest.raises(SettingsError, match=f"fba_pools.*{cause}"):
        _ = shop.settings


async def test_skipped_skus_are_asked_for_by_name_and_one_that_stays_away_is_not_zero(open_stock):
    shop = open_stock("US", "CA")
    many = {f"S{number}": 1 for number in range(51)}
    serve(shop, US={"A": 1, "B,2 +&": 2, "GONE": 3, "HIDDEN": 4} | many, CA={"HIDDEN": 0})
    await shop.night()
    serve(shop, US={"A": 1, "B,2 +&": 5} | many, CA={"HIDDEN": 0})
    shop.inventory.skipped = {"B,2 +&", *many}

    for _ in range(2):
        shop.skip_to(6)
        assert not failures(await shop.night())
        expected = {"A": 1, "B,2 +&": 5, "HIDDEN": None} | many
        assert today(shop) == {("US", sku): units for sku, units in expected.items()}


async def test_a_marketplace_without_fba_is_no_failure_unless_it_had_stock(open_stock):
    shop = open_stock("US", "CA", "BR")
    serve(shop, US={"A": 9}, CA={"A": 0, "B": 0})
    shop.inventory.without_fba = {"BR"}
    assert not failures(await shop.night()) and not await shop.stale()
    (notice,) = (await notices(shop)).values()
    assert (notice.subject, notice.reason, notice.dedup_key) == (
        "pool BR",
        "Amazon lists no FBA stock there",
        "",
    )

    shop.inventory.without_fba.add("US")
    (failure,) = failures(await shop.night())
    assert isinstance(failure.error, EmptyReport) and "answer for US" in failure.cause
    assert today(shop) == {("US", "A"): 9, ("US", "B"): 0}

    shop.inventory.without_fba.add("CA")
    async with shop.runtime() as runtime:
        long_ago = Window(*[shop.clock.now().date() - timedelta(30)] * 2)
        plan = await Planner(runtime, Scope(source="fba_stock")).reread(long_ago)
        assert not failures(await shop.fan_out(plan))
    assert not today(shop) and not failures(await shop.night())


async def test_an_expired_token_restarts_the_listing_and_a_lost_page_is_asked_for_again(open_stock):
    shop = open_stock("DE")
    shop.configure(fba_stock={"retries": 0})
    shop.inventory.page_size, calls = 15, []

    def disturb(operation, _):
        if operation == "get_inventory_summaries":
            calls.append(operation)
            if len(calls) == 2:
                shop.clock.advance(seconds=30)
            if len(calls) in (4, 6):
                shop.amazon.faults.add(operation, "error" if len(calls) == 4 else "throttle", times=1)

    shop.amazon.faults.on_call = disturb

    assert not failures(await shop.night())

    assert stored(shop) == truth(shop, "EU", "DE")
    assert ["nextToken" in query for query in shop.inventory.queries] == [False, True, False, True, True]


async def test_answers_that_are_not_stock_change_nothing_and_absent_figures_are_null(open_stock):
    shop = open_stock("DE")
    shop.configure(fba_stock={"retries": 0})
    rows = [summary("A", 2, inboundShippedQuantity=3), {"sellerSku": "B"}, summary("", 1), summary("N\0", 1)]
    shop.inventory.edit = lambda *_: rows
    await shop.night()
    before = stored(shop)
    assert {key[2]: value for key, value in before.items()} == {"A": (2, 3, None, None), "B": (None,) * 4}
    circle = {"payload": {"inventorySummaries": rows[:1]}, "pagination": {"nextToken": "again"}}

    for body, error in (
        ({"message": "hello"}, AnswerLost),
        ({"payload": {"inventorySummaries": [{"sellerSku": "A", "totalQuantity": 5}]}}, MalformedReport),
        ({"payload": {"inventorySummaries": [summary("A", 10**19)]}}, AnswerLost),
        (circle, MalformedReport),
    ):
        shop.amazon.faults.clear()
        shop.amazon.faults.add("get_inventory_summaries", "error", status=200, body=body)
        (failure,) = failures(await shop.night())
        assert isinstance(failure.error, error)
    assert stored(shop) == before


async def test_the_settings_decide_the_attempts_and_when_it_is_stale(open_stock):
    shop = open_stock("DE")
    shop.configure(fba_stock={"retries": 1, "timeout": "5m"}, freshness={"fba_stock": {"stale_after": "2h"}})
    shop.amazon.faults.add("get_inventory_summaries", "error", times=3)
    assert failures(await shop.night()) and shop.amazon.count("get_inventory_summaries") == 2
    assert not failures(await shop.backfill()) and not await shop.stale()

    shop.clock.advance(hours=3)

    assert list(await shop.stale()) == ["fba_stock eu EU"]
    async with shop.runtime() as runtime:
        (pull,) = (await Planner(runtime).backfill()).pulls
    assert pull.policy.timeout == timedelta(minutes=5)

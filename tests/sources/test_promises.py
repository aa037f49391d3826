"""What every source promises. Each one in the registry needs a class `Adapter` in `tests/sources/NAME/adapter.py`:

apis                  the credentials that the shop's account gets
table                 the table of its rows, which has a column `account`
data_path             part of the URL of each answer that holds rows
role                  what `doctor` must name after `remove_role()`
__init__(shop, cleanup)   leaves only this source on, with a history of 7 days; `cleanup` is an ExitStack
stored()              the stored figures, as a dict with a key for each day or finer
truth(days)           the same for what Amazon would answer now; a day's figures must change by the next day
answer_empty(empty)   makes Amazon's answers empty, or whole again
remove_role()         takes away the right to read this source

These differ for some sources:

kind = "snapshot"     for one that is read whole at each pull. `truth()` then takes no days, and gives what a pull
                      would store now. Some figure or key must differ by the next day.
has_account = False   for one that belongs to no account
role = None           for one that needs no role
empty_fix             part of the advice on an empty answer, if that is not a backfill
data_path = None      for one that is not read over HTTP, so that a test cannot hold its answer
outage(down), outage_cause    for one that does not log in to Amazon: break or mend it, and give part of the error
"""

import asyncio
import subprocess
import sys
from collections import Counter
from contextlib import nullcontext
from functools import partial
from importlib import import_module

import pytest

from sellerflow.core.days import DAY, Window
from sellerflow.doctor.amazon import check_account
from sellerflow.errors import EmptyReport, SettingsError
from sellerflow.ingest.probes import Probe
from sellerflow.setup.account_rows import Rename, move_rows
from sellerflow.sources import CONNECTORS
from tests.support.paths import ROOT
from tests.support.shop import failures

COVERED = "SELECT source_id, day FROM sellerflow.coverage ORDER BY 1, 2"
NAMES = [*CONNECTORS, "toy"]
DEFAULTS = {"kind": "daily", "has_account": True, "outage_cause": "503", "empty_fix": "backfill --start"}


def trait(name, key):
    return getattr(import_module(f"tests.sources.{name}.adapter").Adapter, key, DEFAULTS.get(key))


def sources_where(applies):
    """Limits a test to the sources to which its promise applies."""
    return pytest.mark.parametrize("name", [name for name in NAMES if applies(partial(trait, name))])


@pytest.fixture(params=NAMES)
def name(request):
    return request.param


@pytest.fixture
def source(open_source, name):
    return open_source(name)


@pytest.fixture
def shop(source):
    return source.shop


@pytest.fixture
def truth(source, name, clock):
    """What the warehouse should hold: Amazon's figures, from a week before the test began.

    A snapshot source may also keep what earlier pulls stored.
    """
    first_day = clock.now().date() - DAY * 7

    def truth_():
        if trait(name, "kind") == "snapshot":
            figures = source.stored() | (current := source.truth())
        else:
            figures = current = source.truth(Window(first_day, clock.now().date() - DAY))
        assert current
        return figures

    return truth_


async def test_a_second_night_rewrites_no_row(source, name, shop, clock, truth):
    versions = f"SELECT xmin::text, t::text FROM {source.table} t ORDER BY 2"
    assert not failures(await shop.night())
    before = shop.query(versions)
    assert source.stored() == (source.truth() if trait(name, "kind") == "snapshot" else truth())
    clock.advance(minutes=1)

    assert not failures(await shop.night())

    assert shop.query(versions) == before


async def test_two_workers_at_once_double_nothing(source, shop, truth):
    first, second = await asyncio.gather(shop.night(), shop.night())

    assert not failures(first + second)
    assert source.stored() == truth()


@sources_where(lambda has: has("kind") == "daily")
async def test_a_night_killed_midway_leaves_only_whole_days_and_a_backfill_finishes_it(source, shop, truth):
    async def kill_once_some_rows_are_stored(response):
        if source.data_path in response.url.path and source.stored():
            night.cancel()

    night = asyncio.create_task(shop.night(kill_once_some_rows_are_stored))
    await asyncio.wait([night])

    assert night.cancelled()
    assert source.stored() and source.stored().items() < truth().items()
    assert not failures(await shop.backfill())
    assert source.stored() == truth()
    assert not await shop.stale()


@sources_where(lambda has: has("kind") == "snapshot" and has("data_path"))
async def test_a_snapshot_killed_midway_stores_nothing_and_a_backfill_finishes_it(source, shop):
    async def kill_at_the_first_rows(response):
        if source.data_path in response.url.path:
            night.cancel()

    night = asyncio.create_task(shop.night(kill_at_the_first_rows))
    await asyncio.wait([night])

    assert night.cancelled()
    assert not source.stored() and await shop.stale()
    assert not failures(await shop.backfill())
    assert source.stored() == source.truth()
    assert not await shop.stale()


def set_outage(source, down):
    if hasattr(source, "outage"):
        source.outage(down)
    elif down:
        source.shop.amazon.faults.add("token", "error", status=503)
    else:
        source.shop.amazon.faults.clear()


async def test_an_outage_is_stale_with_its_cause_and_the_next_night_heals_every_day(
    source, shop, name, truth
):
    assert {verdict.reason for verdict in (await shop.stale()).values()} == {"never loaded"}
    await shop.night()
    assert not await shop.stale()
    set_outage(source, True)
    shop.skip_to(6, days=5)

    assert failures(await shop.night())

    stale = (await shop.stale()).values()
    assert {verdict.kind for verdict in stale} == {name}
    assert all(trait(name, "outage_cause") in verdict.last_error for verdict in stale)
    assert {"missing" in verdict.reason for verdict in stale} == {trait(name, "kind") == "daily"}
    set_outage(source, False)
    assert not failures(await shop.night())
    assert source.stored() == truth()
    assert not await shop.stale()


@sources_where(lambda has: has("data_path"))
async def test_an_older_answer_that_arrives_late_loses(source, name, shop, clock, truth):
    held, released = asyncio.Event(), asyncio.Event()

    async def hold(response):
        if source.data_path in response.url.path:
            held.set()
            await released.wait()

    async def jump(duration):
        """The simulated clock would stand still for as long as the answer is held."""
        clock.advance_to(clock.now() + duration)

    slow_night = asyncio.create_task(shop.night(hold))
    await held.wait()
    older, clock.sleep = truth(), jump
    shop.skip_to(6)
    assert not failures(await shop.night())
    newer = source.stored()
    released.set()

    assert not failures(await slow_night)

    if trait(name, "kind") == "snapshot":
        assert older != newer == source.stored()
    else:
        assert any(newer[key] != older[key] for key in newer.keys() & older.keys())
    assert newer.items() <= source.stored().items()


async def test_an_empty_answer_removes_nothing_and_is_stale_until_rows_return(source, name, shop, truth):
    await shop.night()
    before, covered = source.stored(), []
    source.answer_empty(True)

    for _ in range(2):
        shop.skip_to(6)
        failed = failures(await shop.night())
        assert failed and all(isinstance(each.error, EmptyReport) for each in failed)
        assert all(trait(name, "empty_fix") in each.cause for each in failed)
        covered.append(shop.query(COVERED))

    assert source.stored() == before
    assert covered[1] == covered[0], "once an empty answer is suspect, a later one must not cover a new day"
    stale = (await shop.stale()).values()
    assert stale and all("empty" in verdict.last_error for verdict in stale)
    source.answer_empty(False)
    assert not failures(await shop.night())
    assert source.stored() == truth()
    assert not await shop.stale()


async def rename_account(shop, old, new):
    accounts = {new: shop.values["accounts"].popitem()[1]}
    shop.values["accounts"] = {}
    async with shop.runtime() as runtime:
        shop.values["accounts"] = accounts
        runtime.settings = shop.settings
        await move_rows(runtime, Rename(old, new, listed=new))


@sources_where(lambda has: has("has_account"))
async def test_no_row_is_stored_under_a_second_name_and_a_rename_moves_them_all(source, shop):
    def rows():
        return Counter(row.account for row in shop.query(f"SELECT account FROM {source.table}"))

    await shop.night()
    count, covered = rows()["eu"], shop.query(COVERED)
    keyed_by_profile = not shop.query("SELECT FROM sellerflow.sources WHERE owner = 'eu'")
    shop.values["accounts"] = {"europe": shop.values["accounts"]["eu"]}

    with (
        nullcontext() if keyed_by_profile else pytest.raises(SettingsError, match="accounts rename eu europe")
    ):
        await shop.night()

    assert rows().total() == count
    await rename_account(shop, "eu", "europe")
    assert rows() == {"europe": count}
    assert not await shop.stale()
    assert not failures(await shop.backfill())
    assert (rows(), shop.query(COVERED)) == ({"europe": count}, covered)


@sources_where(lambda has: has("role"))
async def test_doctor_names_a_missing_role(source, shop):
    async def fixes():
        async with shop.runtime() as runtime:
            findings = await check_account(Probe(runtime, "eu", 30))
        return [finding.fix for finding in findings.values() if finding.result == "failed"]

    assert await fixes() == []
    source.remove_role()

    (fix,) = await fixes()

    assert source.role in fix
    if "sp_api" in source.apis:
        failed = failures(await shop.night())
        assert failed and all(source.role in each.cause for each in failed)


def test_connectors_have_their_registered_names_and_load_nothing_that_status_does_without():
    modules = CONNECTORS | {"toy": "tests.sources.toy.connector"}
    assert [import_module(module).CONNECTOR.name for module in modules.values()] == list(modules)
    script = f"import sys, {', '.join(modules.values())}; print(*sys.modules)"

    loaded = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )

    assert not {"httpx", "jinja2", "openpyxl", "prefect"} & set(loaded.stdout.split())

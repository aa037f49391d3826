"""Which rate each day gets, what a bad download does, and how the source fits runs that name an account."""

import csv
import io
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import httpx
import psycopg
import pytest

from sellerflow.core.days import DAY, Window
from sellerflow.doctor.amazon import check_account, check_shared_sources
from sellerflow.errors import BadInput, MalformedReport
from sellerflow.health.verdict import State
from sellerflow.ingest.probes import Probe
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.planner import Planner
from sellerflow.jobs.scope import left_out_notes
from sellerflow.report.contents import read_sections
from tests.support.shop import failures

THURSDAY, TUESDAY = date(2027, 3, 25), date(2027, 3, 30)
"""The working days on either side of Easter."""
ROWS = "SELECT xmin::text, * FROM raw.ecb_exchange_rates ORDER BY currency, date"


@pytest.fixture
def shop(open_shop, clock):
    clock.advance_to(datetime(2027, 3, 25, 6, tzinfo=UTC))
    shop = open_shop({"eu": ["DE", "GB", "AE"]}, apis=(), reporting_currency="EUR")
    shop.amazon.ecb.first_day = date(2027, 3, 15)
    return shop


def rate(shop, source, target, day):
    ((found,),) = shop.query("SELECT rate FROM sellerflow.exchange_rate(%s, %s, %s)", source, target, day)
    return found


def rate_dates(shop, currency):
    return dict(
        shop.query("SELECT date, rate_date FROM raw.ecb_exchange_rates WHERE currency = %s", currency)
    )


async def doctor(shop):
    async with shop.runtime() as runtime:
        (finding,) = (await check_shared_sources(runtime, 30)).values()
    return finding


async def test_nothing_is_asked_of_the_bank_without_a_reporting_currency(shop):
    del shop.values["reporting_currency"]

    assert await shop.night() == []

    assert (await doctor(shop)).result == "skipped"
    assert not (await shop.health()).verdicts and not shop.amazon.calls
    assert (rate(shop, "GBP", "GBP", THURSDAY), rate(shop, "GBP", "EUR", THURSDAY)) == (1, None)


async def test_rates_are_crossed_through_the_euro_and_a_missing_one_is_null(shop):
    shop.amazon.ecb.edit_csv = lambda _: (
        "Date,USD,GBP,CYP,RUB,\r\n2027-03-22,1.25,0.8,N/A,N/A,\r\n2027-03-19,1.2,0.9,N/A,90,\r\n"
        "1999-01-04,1.1789,0.7111,0.58231,N/A,\r\n"
    )

    assert not failures(await shop.night())

    sunday, monday = date(2027, 3, 21), date(2027, 3, 22)
    expected = {
        ("GBP", "EUR", monday): "1.25",
        ("GBP", "USD", monday): "1.5625",
        ("EUR", "GBP", sunday): "0.9",
        ("USD", "AED", monday): "3.6725",
        ("EUR", "SAR", sunday): "4.5",
        ("EUR", "RUB", sunday): "90",
        ("EUR", "USD", date(1999, 1, 11)): "1.1789",
    }
    assert {key: str(rate(shop, *key)) for key in expected} == expected
    for key in [("EGP", "EUR", monday), ("EUR", "CYP", monday), ("RUB", "EUR", monday)]:
        assert rate(shop, *key) is None
    assert rate(shop, "EUR", "USD", date(1999, 1, 12)) is None


async def test_the_look_up_works_for_a_role_that_may_read_only_the_view(shop):
    await shop.night()

    with psycopg.connect(shop.database) as connection, connection.transaction(force_rollback=True):
        connection.execute(
            "CREATE VIEW analytics.pound AS SELECT * FROM sellerflow.exchange_rate('GBP', 'EUR', '2027-03-25');"
            "CREATE ROLE reader_of_rates; GRANT USAGE ON SCHEMA analytics TO reader_of_rates;"
            "GRANT SELECT ON analytics.pound TO reader_of_rates; SET ROLE reader_of_rates"
        )
        (found,) = connection.execute("TABLE analytics.pound").fetchone()

    assert found and found == rate(shop, "GBP", "EUR", THURSDAY)


async def test_easter_is_carried_without_an_alarm_and_a_carried_day_gives_way_to_its_own_rate(shop):
    await shop.night()
    assert rate_dates(shop, "GBP")[THURSDAY] == THURSDAY - DAY
    shop.amazon.ecb.suspended["TRY"] = TUESDAY

    for _ in range(6):
        assert rate(shop, "TRY", "EUR", shop.clock.now().date() + DAY)
        shop.skip_to(6)
        assert not await shop.stale()
        assert not failures(await shop.night())
        assert not await shop.stale()

    easter = dict.fromkeys(Window(THURSDAY, TUESDAY - DAY), THURSDAY)
    assert (easter | {TUESDAY: TUESDAY}).items() <= rate_dates(shop, "GBP").items()
    assert rate(shop, "EUR", "GBP", TUESDAY) == shop.amazon.ecb.published()[TUESDAY]["GBP"]
    assert max(rate_dates(shop, "TRY")) == TUESDAY - DAY


async def test_an_outdated_file_undoes_nothing_and_is_stale_before_its_rates_run_out(shop):
    await shop.night()
    before, shop.amazon.ecb.last_day = shop.query(ROWS), THURSDAY - DAY * 3
    shop.skip_to(6, days=5)

    assert not failures(await shop.night())

    assert shop.query(ROWS) == before and not await shop.stale()
    shop.skip_to(6)
    await shop.night()
    (stale,) = (await shop.stale()).values()
    assert "is of 2027-03-24, so money after 2027-03-31 has none" in stale.reason
    assert (await doctor(shop)).result == "failed"


async def test_a_reread_pulls_missing_rates_and_one_pull_heals_any_gap(shop):
    long_ago = Window(date(2020, 1, 1), date(2020, 1, 2))
    assert not failures(await shop.backfill(long_ago))
    assert rate(shop, "GBP", "EUR", THURSDAY)
    assert await shop.backfill(long_ago) == []
    shop.query("DELETE FROM raw.ecb_exchange_rates WHERE date = '2027-03-17'")
    shop.query("UPDATE raw.ecb_exchange_rates SET per_euro = 1 WHERE date = '2027-03-18'")
    shop.skip_to(6, days=100)

    assert not failures(await shop.backfill())

    assert rate_dates(shop, "GBP").keys() >= set(Window(shop.amazon.ecb.first_day, shop.clock.now().date()))
    own = "SELECT date, per_euro FROM raw.ecb_exchange_rates WHERE currency = 'GBP' AND date = rate_date"
    assert dict(shop.query(own)) == {day: rates["GBP"] for day, rates in shop.amazon.ecb.published().items()}


async def test_a_download_that_is_not_the_banks_changes_nothing_and_is_quoted(shop):
    shop.configure(exchange_rates={"retries": 0})
    await shop.night()
    before, ecb, faults = shop.query(ROWS), shop.amazon.ecb, shop.amazon.faults
    shop.skip_to(6)

    async def refused(cause):
        (failure,) = failures(await shop.night())
        assert isinstance(failure.error, MalformedReport) and cause in failure.cause
        assert shop.query(ROWS) == before

    good = "Date,USD,GBP,\n2027-03-25,1.1,0.8,\n"
    for line in ("24,0.00,0.8,", "24,-1,0.8,", "24,NaN,0.8,", "24,1,1,0,8,", "24,1.1", "25,1,1,", "31,1,1,"):
        ecb.edit_csv = lambda _, line=line: f"{good}2027-03-{line}\n"
        await refused(f"it has the line '2027-03-{line}'")
    for text, cause in [
        ("sku,price\nA,1\n", "sku,price"),
        ("", "header"),
        (good + " " * (17 << 20), "16 MiB"),
    ]:
        ecb.edit_csv = lambda _, text=text: text
        await refused(cause)
    ecb.edit_csv = str
    faults.add("ecb_history", "corrupt", times=1)
    await refused("not the ECB's")
    for body, cause in [("<h1>Please log in</h1>", "Please log in"), (bytes(17 << 20), "larger than 16 MiB")]:
        faults.add("ecb_history", "error", times=1, status=200, body=body)
        await refused(cause)


async def test_a_broken_download_is_retried_and_a_wrong_folder_is_named(shop):
    shop.amazon.faults.add("ecb_history", "truncate", times=1)
    shop.amazon.faults.add("ecb_history", "throttle", times=1)
    assert not failures(await shop.night())
    assert shop.amazon.count("ecb_history") == 3
    assert (await doctor(shop)).result == "ok"
    shop.configure(exchange_rates={"endpoint": f"{shop.amazon.url}/elsewhere/"})
    began = shop.clock.now()

    (failure,) = failures(await shop.night())

    assert "404" in failure.cause and "exchange_rates.endpoint" in failure.cause
    assert shop.clock.now() == began, "a refusal is not retried"
    assert (await doctor(shop)).detail == failure.cause


async def test_a_currency_without_a_rate_is_named_by_status_doctor_and_the_page(shop):
    shop.configure(accounts={"eu": {"marketplaces": ["DE", "GB", "EG"]}})
    await shop.night()

    (notice,) = (await shop.health()).with_state(State.NOTICE)
    assert "no rate for EGP" in notice.reason and notice.dedup_key and not await shop.stale()
    assert (await doctor(shop)).result == "warning"
    async with shop.runtime() as runtime:
        section, *_ = await read_sections(runtime, shop.clock.now())
    pound = 1 / shop.amazon.ecb.published()[THURSDAY - DAY]["GBP"]
    assert section.summary.grids[0].rows == (("EGP", "no rate", ""), ("GBP", f"{pound:.6f}", "2027-03-24"))

    shop.configure(reporting_currency="egp")
    (stale,) = (await shop.stale()).values()
    assert "no rate for EGP" in stale.reason and "reporting_currency to one of AED, AUD" in stale.fix
    assert (await doctor(shop)).result == "failed"
    shop.configure(accounts={"eu": {"marketplaces": ["EG"]}})
    assert not await shop.stale()


async def test_a_run_for_any_account_pulls_the_rates_and_one_for_a_marketplace_does_not(shop):
    async with shop.runtime() as runtime:
        for scope in (Scope("eu"), Scope(source="exchange_rates"), Scope("eu", "", "exchange_rates")):
            assert [pull.name for pull in (await Planner(runtime, scope).night()).pulls] == ["exchange_rates"]
        with pytest.raises(BadInput, match=r"eu exchange_rates \(only as a whole"):
            Planner(runtime, Scope(marketplace="DE"))
        assert not any("exchange" in name for name in await check_account(Probe(runtime, "eu", 30)))
    assert "exchange_rates" in left_out_notes(Scope(marketplace="DE"), shop.settings)[0]


def test_the_sandbox_serves_each_working_day_once_it_is_published(shop):
    shop.amazon.ecb.first_day = date(2026, 12, 23)
    shop.skip_to(13, days=5)
    assert max(shop.amazon.ecb.published()) == THURSDAY
    shop.skip_to(14, days=0)

    content = httpx.get(f"{shop.settings.exchange_rates.endpoint}/eurofxref-hist.zip").content
    text = zipfile.ZipFile(io.BytesIO(content)).read("eurofxref-hist.csv").decode()
    rows = {row.pop("Date"): row for row in csv.DictReader(io.StringIO(text))}
    assert all(line.endswith(",N/A,") for line in text.splitlines()[1:])
    assert list(rows)[:2] + list(rows)[-3:] == [
        "2027-03-30",
        "2027-03-25",
        "2026-12-28",
        "2026-12-24",
        "2026-12-23",
    ]
    assert {"EUR", "AED", "SAR", "EGP"}.isdisjoint(rows[str(TUESDAY)])
    assert 1 < Decimal(rows[str(TUESDAY)]["USD"]) < 1.25

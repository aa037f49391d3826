import csv
import re
from dataclasses import replace
from datetime import date
from decimal import Decimal
from itertools import count

import pytest

from sellerflow.core.days import DAY, Window
from sellerflow.errors import BadInput
from sellerflow.profit.spreadsheet import write_csv
from sellerflow.profit.statement import choose_window, read_statement, usual_window
from sellerflow.profit.statement_notes import missing_days, read_gaps, uncosted_grid
from sellerflow.profit.tables import summarise
from tests.profit.profit_data import sale_sql
from tests.support.shop import failures

SPRING = Window(date(2026, 3, 30), date(2026, 4, 2))
IDS = count()
RATES = """
    INSERT INTO raw.ecb_exchange_rates
    SELECT currency, day, per_euro, day
    FROM (VALUES ('EUR', 1), ('GBP', 0.8)) rates (currency, per_euro),
         generate_series('2026-03-30'::date, '2026-04-02', '1 day') day
    RETURNING 1
"""


def sell(shop, sku, store, currency, day, price, fee=0, units=1):
    key, posted = str(next(IDS)), f"2026-{day} 12:00Z"
    shop.query(
        "INSERT INTO raw.settlement_events (account, transaction_id, posted_at, day, transaction_type, marketplace,"
        " currency, amount, is_payout, first_seen_at, changed_at, fingerprint)"
        " VALUES ('eu', %s, %s, %s, 'Shipment', %s, %s, %s, false, now(), now(), '') RETURNING 1",
        *(key, posted, posted[:10], store, currency, price - fee),
    )
    shop.query(
        "INSERT INTO raw.settlement_items (account, transaction_id, item_number, sku, quantity, amount)"
        " VALUES ('eu', %s, 1, %s, %s, %s) RETURNING 1",
        *(key, sku, units, price - fee),
    )
    shop.query(
        "INSERT INTO raw.settlement_item_breakdowns (account, transaction_id, item_number, line_number, path, amount)"
        " VALUES ('eu', %s, 1, 1, '{ProductCharges}', %s), ('eu', %s, 1, 2, '{AmazonFees,Commission}', %s) RETURNING 1",
        *(key, price, key, -fee),
    )


def set_cost(shop, sku, amount, currency="EUR"):
    shop.query(
        "INSERT INTO raw.seller_sku_costs (account, marketplace, sku, valid_from, unit_cost, currency)"
        " VALUES ('', '', %s, '2020-01-01', %s, %s) RETURNING 1",
        *(sku, amount, currency),
    )


async def statement_of(shop, by="sku", window=SPRING):
    async with shop.runtime() as runtime:
        return await read_statement(runtime, by, window)


def notes_of(statement):
    return "\n".join(summarise(statement).notes)


@pytest.fixture
def shop(open_shop):
    return open_shop({"eu": ["DE", "GB", "EG"]}, apis=("sp_api",))


@pytest.fixture
def traded(shop):
    """A pound is worth 1.25 euros, and the Egyptian pound has no rate."""
    shop.configure(reporting_currency="EUR")
    shop.query(RATES)
    sell(shop, "PAN", "DE", "EUR", "03-31", 100, fee=15, units=2)
    sell(shop, "PAN", "GB", "GBP", "04-01", 40, fee=8)
    sell(shop, "POT", "DE", "EUR", "04-01", 30, fee=5)
    sell(shop, "LID", "DE", "EUR", "04-01", 10)
    sell(shop, "WOK", "DE", "EUR", "04-02", 60)
    sell(shop, "PAN", "EG", "EGP", "04-02", 2000)
    set_cost(shop, "PAN", 20)
    set_cost(shop, "POT", 28)
    return shop


async def test_lines_are_converted_and_what_is_unknown_is_named_and_never_zero(traded):
    statement = await statement_of(traded)

    euros, pounds = statement.parts
    # PAN: 100 + 40 * 1.25 of sales, 15 + 8 * 1.25 of fees, and three units at 20.
    assert [(line.key, line.sales, line.profit) for line in euros.lines] == [
        ("PAN", 150, 65),
        ("POT", 30, -3),
        ("WOK", 60, None),
        ("LID", 10, None),
    ]
    assert (euros.total.sales, euros.total.profit, euros.total.lacks_cost) == (250, 132, True)
    assert (pounds.currency, pounds.total.sales, pounds.total.profit) == ("EGP", 2000, None)
    assert [(each.sku, each.cost_currency) for each in statement.uncosted] == [
        ("WOK", None),
        ("LID", None),
        ("PAN", "EUR"),
    ]
    assert summarise(statement).headline.endswith(
        "profit of 132.00 EUR on sales of 250.00 EUR (some costs are missing, some days are missing); "
        "profit unknown without costs, on sales of 2,000.00 EGP (some days are missing)"
    )
    assert [uncosted_grid(statement.uncosted[:count]).columns[-1] for count in (2, 3)] == ["Currency", "Why"]
    for words in (
        "cost of 2 units of 2 SKUs, for which no cost is known",
        "cost of 1 unit of 1 SKU, for want of an exchange rate",
        "figures in EUR leave out money in EGP",
        "Sales and fees are missing for 4 days (2026-03-30 to 2026-04-02)",
        "No ad spend is pulled for eu",
        "Amazon calculated no VAT on sales in DE, EG, GB",
    ):
        assert words in notes_of(statement)


async def test_the_note_on_vat_names_the_stores_whose_prices_include_it(shop):
    """Amazon lists all of a ledger, so the store need not be in the account's settings."""
    shop.configure(accounts={"eu": {"marketplaces": ["US"], "region": "na"}})
    for store, currency in (("US", "USD"), ("CA", "CAD"), ("MX", "MXN"), ("BR", "BRL")):
        sell(shop, "PAN", store, currency, "04-01", 100)

    assert "calculated no VAT on sales in BR, MX, so" in notes_of(await statement_of(shop))


async def test_a_working_day_that_waits_for_its_own_rate_is_not_final(traded):
    carry = "UPDATE raw.ecb_exchange_rates SET rate_date = '2026-03-31' WHERE date = ANY (%s::date[])"
    traded.query(carry, ["2026-04-01"])
    assert "earlier day's exchange rate" not in notes_of(await statement_of(traded))  # It was a holiday.

    traded.query(carry, ["2026-04-02"])
    assert "exchange rate is used for 2 days (2026-04-01 to" in notes_of(await statement_of(traded))


async def test_every_grouping_has_the_same_total(traded):
    keys = {"marketplace": ["DE", "GB"], "month": ["2026-03-01", "2026-04-01"], "week": ["2026-03-30"]}
    for by, expected in keys.items():
        euros = (await statement_of(traded, by)).parts[0]

        assert [line.key for line in euros.lines] == expected
        assert sum(line.profit for line in euros.lines) == euros.total.profit == 132


async def test_without_a_reporting_currency_no_two_currencies_are_added(traded):
    traded.configure(reporting_currency=None)

    statement = await statement_of(traded)

    assert {part.currency: part.total.sales for part in statement.parts} == {
        "EUR": 200,
        "GBP": 40,
        "EGP": 2000,
    }
    assert "Set `reporting_currency`" in notes_of(statement)


async def test_margin_tacos_and_break_even_acos(traded):
    pan = replace(
        (await statement_of(traded)).parts[0].lines[0], sales=Decimal(200), advertising=Decimal(-30)
    )

    # 200 of sales, less 25 of fees and 60 of goods, leave 115 for ads and profit.
    assert (pan.margin, pan.tacos, pan.break_even_acos) == (
        Decimal("0.425"),
        Decimal("0.15"),
        Decimal("0.575"),
    )
    assert replace(pan, sales=Decimal(0)).margin is None


@pytest.mark.slow
async def test_days_that_are_missing_not_final_or_not_split_by_sku_are_named(open_shop, clock):
    shop = open_shop(apis=("ads", "sp_api"))
    assert "Ad spend is missing for 4 days" in notes_of(await statement_of(shop))
    assert not failures(await shop.night())
    today = clock.now().date()
    final, recent = Window(today - DAY * 6, today - DAY * 5), Window(today - DAY * 9, today - DAY)

    by_store, by_sku = await statement_of(shop, "marketplace", final), await statement_of(shop, "sku", final)
    longer = await statement_of(shop, "marketplace", recent)

    assert by_store.parts[0].total.complete and by_store.parts[0].total.advertising < 0
    assert not any(line.complete for line in by_sku.parts[0].lines)
    assert 'Add "products" to `ads.reports`' in notes_of(by_sku) and "missing for" not in notes_of(by_sku)
    assert not longer.parts[0].total.complete
    assert f"Ad spend is missing for 2 days ({recent.start} to" in notes_of(longer)
    assert "Not final: Amazon may still change" in notes_of(longer)
    async with shop.runtime() as runtime:
        assert max(missing_days(await read_gaps(runtime, recent), shop.settings)) == today - DAY * 7
        assert (await choose_window(runtime, "month", None, None)).start == today - DAY * 6

    advice = re.findall(r"Set `(\w+).history_days` to (\d+), and run `sellerflow nightly`", notes_of(longer))
    shop.configure(**{source: {"history_days": int(days)} for source, days in advice})
    assert not failures(await shop.night())
    assert "missing for" not in notes_of(
        await statement_of(shop, "marketplace", Window(recent.start, final.end))
    )


async def test_dates_that_are_left_out_or_make_no_sense(shop, clock):
    today = clock.now().date()
    assert "run `sellerflow nightly`" in notes_of(await statement_of(shop))
    shop.query("INSERT INTO sellerflow.settlement_days VALUES ('eu', '2026-03-30', now())")
    async with shop.runtime() as runtime:
        assert usual_window(runtime) == Window(today - DAY * 30, today - DAY)
        for by, start, end, window in [
            ("sku", None, SPRING.end, Window(date(2026, 3, 4), SPRING.end)),
            ("sku", today, None, Window(today, today)),
            ("sku", SPRING.start, date.max, Window(SPRING.start, today + DAY)),
            ("month", None, SPRING.end, Window(date(2026, 3, 31), SPRING.end)),
        ]:
            assert await choose_window(runtime, by, start, end) == window
        for start, end, cause in [
            (today, today - DAY, "after the end"),
            (today + DAY * 2, None, "in the future"),
            (None, date.min, "over ten years"),
        ]:
            with pytest.raises(BadInput, match=cause):
                await choose_window(runtime, "sku", start, end)


async def test_the_csv_keeps_every_sku_as_text_and_an_unknown_figure_empty(shop, tmp_path):
    changed = ["=1+1", "+49", "-A", "@SUM(A1)", "\t=1", "'A", "TRUE", "#N/A", "00123", "1E5", "4006381333931"]
    changed += ["12-03", "MAR1", "1-MAR-24", "1 AM", "$5", "(12)", ".5"]
    kept = ["12345", 'Küche, 12"', "弁当", "A=1", "10-PACK", "MARBLE-1", "12A"]
    shop.query(
        "".join(sale_sql(number, "2026-04-01 12:00Z", 1234.5) for number in range(len(changed + kept)))
    )
    shop.query("UPDATE raw.settlement_items SET sku = (%s::text[])[transaction_id::int + 1]", changed + kept)
    set_cost(shop, "12345", 2000)

    write_csv(await statement_of(shop), path := tmp_path / "profit.csv")

    assert path.read_bytes().startswith(b"\xef\xbb\xbfsku,currency,") and path.read_bytes().endswith(b"\r\n")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = {row["sku"]: row for row in csv.DictReader(file)}
    assert rows.keys() == {*kept, *(f"'{sku}" for sku in changed)}
    columns = ("sales", "cost_of_goods", "profit", "margin", "cost_missing")
    assert [rows["12345"][name] for name in columns] == ["1234.50", "-2000.00", "-765.50", "-0.6201", "false"]
    assert [rows["A=1"][name] for name in columns] == ["1234.50", "", "", "", "true"]


async def test_the_csv_replaces_only_an_earlier_statement(traded, tmp_path):
    statement, costs = await statement_of(traded, "month"), tmp_path / "costs.csv"
    costs.write_text(text := "sku,unit_cost,currency\n")

    for _ in range(2):
        write_csv(statement, tmp_path / "profit.csv")
    for path, cause in [
        (costs, "left alone"),
        (tmp_path / "no/such.csv", "cannot be written"),
        (tmp_path, "cannot be"),
    ]:
        with pytest.raises(BadInput, match=cause):
            write_csv(statement, path)

    assert costs.read_text() == text
    assert "\n2026-03,EUR,2,0,100.00," in (tmp_path / "profit.csv").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_command_prints_every_figure_whole_and_writes_the_file(traded, sellerflow):
    sell(traded, "[red]" + "X" * 35 + "\x1b[2J", "DE", "EUR", "04-01", 12_345_678)
    sellerflow.write_settings(traded.values)
    dates = ("--start", str(SPRING.start), "--end", str(SPRING.end))

    shown, written = (
        sellerflow("profit", *dates),
        sellerflow("profit", *dates, "--by", "month", "--csv", "p.csv"),
    )

    rows = [line.split() for line in shown.stdout.splitlines()]
    assert ["PAN", "3", "150.00", "-25.00", "0.00", "-60.00", "65.00", "43.3%", "0.0%", "43.3%"] in rows
    assert any(row[:1] == ["[red]" + "X" * 35] and "12,345,678.00" in row for row in rows)
    assert "\x1b" not in shown.stdout and "costs import" in shown.stdout
    narrow = (
        sellerflow("profit", *dates, FORCE_COLOR="1", COLUMNS="80").stdout.partition("\n\n")[0].splitlines()
    )
    assert max(map(len, narrow)) == 80 and any(line.split()[0] == "12,345,678.00" for line in narrow)
    assert ["PAN", "150.00", "65.00", "43.3%", "0.0%", "43.3%"] in [line.split() for line in narrow]
    assert (shown.returncode, written.returncode) == (0, 0)
    assert (sellerflow.folder / "p.csv").read_text(encoding="utf-8-sig").startswith("month,")

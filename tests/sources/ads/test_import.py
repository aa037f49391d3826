"""Importing history, and how it lives beside what is pulled."""

from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect_sqlalchemy import SqlAlchemyConnector

from sellerflow.core.days import DAY, Window, last_days
from sellerflow.errors import BadInput
from sellerflow.health.verdict import State
from sellerflow.sources.ads.history.importing import import_history
from sellerflow.warehouse.connection import read_query
from tests.sources.ads.helpers import shared_runtime, with_short_queue
from tests.support.paths import SAMPLES
from tests.support.shop import failures

pytestmark = pytest.mark.slow

HEADER = "date,marketplace,ad_product,campaign_id,cost\n"
CONSOLE = SAMPLES / "ads-console-campaigns.csv"
YESTERDAY = date(2026, 11, 1)


@pytest.fixture
def shop(open_shop):
    return with_short_queue(open_shop())


@pytest.fixture
def load(shop, tmp_path):
    async def load(data, **options):
        if isinstance(data, str):
            (tmp_path / "old.csv").write_text(data)
            data = tmp_path / "old.csv"
        async with shop.runtime() as runtime:
            return await import_history(runtime, data, **options)

    return load


def daily(days, cost="999.99"):
    row = {"marketplace": "DE", "ad_product": "SP", "campaign_id": "old", "cost": cost, "clicks": 500}
    return [row | {"date": day} for day in days]


def spend(shop):
    return shop.query("SELECT date::text, campaign_id, cost::text FROM raw.ad_spend_daily ORDER BY 1, 2")


def imported_days(shop):
    return [
        row.day
        for row in shop.query("SELECT day FROM sellerflow.coverage WHERE origin = 'import' ORDER BY 1")
    ]


async def test_a_file_gives_exact_rows_and_covers_the_days_between_them(shop, load):
    await load(
        "Spend 2024\n\nDay;Country;Campaign Type;Campaign ID;Spend\n"
        "01.03.2024;de;Sponsored Products;9007199254740993;1.234,56 €\n"
        "04.03.2024;DE;SP;7;0,1005\n04.03.2024;DE;SP;7;0,1005\n"
    )

    assert spend(shop) == [("2024-03-01", "9007199254740993", "1234.56"), ("2024-03-04", "7", "0.1005")]
    assert imported_days(shop) == list(Window(date(2024, 3, 1), date(2024, 3, 4)))


async def test_a_count_with_a_thousands_mark_is_read_where_it_has_one_meaning(shop, load):
    text = "date;ad_product;campaign_id;cost;impressions\n2024-03-01;SP;1;1;{}\n".format
    with pytest.raises(BadInput, match="could be 12000 or 12"):
        await load(text("12.000"))

    await load(text("12,500"))

    assert shop.query("SELECT impressions, clicks FROM raw.ad_spend_daily") == [(12500, None)]


async def test_a_default_that_no_row_needs_is_named_and_moves_no_row(shop, load):
    result = await load(HEADER + "2024-03-01,DE,,1,1\n", defaults={"marketplace": "FR", "ad_product": "SB"})

    assert result.unused_defaults == ["marketplace"]
    assert shop.query("SELECT marketplace, ad_product FROM raw.ad_spend_daily") == [("DE", "SB")]


async def test_a_second_import_replaces_the_first_within_start_and_end(shop, load):
    await load(HEADER + "2024-03-01,DE,SP,1,1\n2024-03-02,DE,SP,1,2\n2024-03-03,DE,SP,1,3\n")

    again = HEADER + "2024-03-01,DE,SP,1,10\n2024-03-03,DE,SP,2,30\n"
    result = await load(again, start=date(2024, 3, 2), end=date(2024, 3, 5))

    assert spend(shop) == [("2024-03-01", "1", "1"), ("2024-03-03", "2", "30")]
    assert (imported_days(shop)[-1], sum(result.left_out.values())) == (date(2024, 3, 5), 1)


async def test_a_bad_row_is_named_and_nothing_is_stored(shop, load):
    faults = {
        "2024-03-02,DE,SP,1,": "row 3, column cost: is empty",
        "2024-03-02,DE,SP,1,£4": "not in EUR",
        "2024-03-02,DE,SP,1,-4": "is negative",
        "2024-03-02,DE,SP,1.2E+14,4": "a spreadsheet has shortened",
        "2024-03-01,DE,SP,1,4": "row 2 has other figures",
        "03/02/2024,DE,SP,1,4": "could start with the day or with the month",
        "2024-03-01T23:00Z,DE,SP,2,4": "depends on the time zone",
        "2034-03-02,DE,SP,1,4": "in the future",
        "2024-03-02,US,SP,1,4": "not one of the account's marketplaces",
        "2024-03-02,DE,,1,4": "--product",
    }
    async with shared_runtime(shop):
        for row, message in faults.items():
            with pytest.raises(BadInput) as raised:
                await load(f"{HEADER}2024-03-01,DE,SP,1,1\n{row}\n")
            assert message in str(raised.value)

    assert (spend(shop), imported_days(shop)) == ([], [])


async def test_the_consoles_report_is_stored_by_campaign_name(open_shop):
    shop = open_shop({"na": ["US"]})
    async with shop.runtime() as runtime:
        for _ in range(2):
            assert (await import_history(runtime, CONSOLE)).names_used_as_ids

    totals = "count(*), sum(cost), min(currency), sum(purchases) AS n, sum(sales) AS sales, max(campaign_id)"
    assert shop.query(f"SELECT {totals} FROM raw.ad_spend_daily") == [
        (3, Decimal("9.75"), "USD", 3, Decimal("74.97"), "name:Mats auto")
    ]


async def test_no_amount_is_stored_under_another_currency_wherever_the_file_states_its_own(
    shop, load, tmp_path
):
    def formatted(code):
        book = openpyxl.Workbook()
        book.active.append(["date", "campaign_id", "cost"])
        book.active.append([date(2024, 3, 1), 1, 5])
        book.active["C2"].number_format = {"GBP": "[$£-809]#,##0.00", "EUR": "#,##0.00\\ [$€-407]"}[code]
        book.save(tmp_path / "old.xlsx")
        return tmp_path / "old.xlsx"

    files = [
        "date,campaign_id,cost,Budget Currency\n2024-03-01,1,5,{}\n".format,
        "date,campaign_id,cost,Währung\n2024-03-01,1,5,{}\n".format,
        "date,campaign_id,Spend ({})\n2024-03-01,1,5\n".format,
        "date,campaign_id,cost,sales_{}\n2024-03-01,1,5,9\n".format,
        "Currency: {}\ndate,campaign_id,cost\n2024-03-01,1,5\n".format,
        lambda code: f"date,campaign_id,Cost ({'£' if code == 'GBP' else '€'})\n2024-03-01,1,5\n",
        lambda code: [{"date": "2024-03-01", "campaign_id": 1, f"cost{code}": 5}],
        formatted,
    ]
    async with shared_runtime(shop):
        for file in files:
            with pytest.raises(BadInput, match="is not EUR, the profile's currency"):
                await load(file("GBP"), defaults={"ad_product": "SP"})
        with pytest.raises(BadInput, match="'USD' is not EUR"):
            await load(CONSOLE)
        assert spend(shop) == []

        for file in files:
            assert (await load(file("EUR"), defaults={"ad_product": "SP"})).sources[0].cost == 5


async def test_mapped_columns_are_read_and_equal_parts_of_a_day_are_not_taken_for_repeats(shop, load):
    options = {"defaults": {"ad_product": "SP"}, "columns": {"date": "Datum", "cost": "Ausgaben"}}
    text = "Datum;campaign_id;Ad Group Name;Ausgaben\n01.03.2024;1;a;5\n"
    with pytest.raises(BadInput, match="split one campaign's day by 'Ad Group Name'"):
        await load(text + "01.03.2024;1;b;5\n", **options)

    await load(text, **options)

    assert spend(shop) == [("2024-03-01", "1", "5")]


async def test_a_marketplace_needs_exactly_one_profile(open_shop):
    shop = open_shop({"eu": ["DE"], "other": ["DE"]})
    shop.values["accounts"]["eu"]["marketplaces"].append("FR")
    (row,) = daily([date(2024, 3, 1)])
    async with shop.runtime() as runtime:
        with pytest.raises(BadInput, match="marketplace DE has several profiles"):
            await import_history(runtime, [row])
        with pytest.raises(BadInput, match="no advertising profile is known for marketplace FR"):
            await import_history(runtime, [row | {"marketplace": "FR"}])
        await import_history(runtime, [row], defaults={"account": "other"})

    assert shop.query("SELECT account FROM raw.ad_spend_daily") == [("other",)]


async def test_pulled_days_win_whichever_comes_first(shop, load):
    await shop.night()
    pulled, days = shop.stored(), last_days(120, YESTERDAY + DAY)

    result = await load(daily(days))

    assert (result.sources[0].days, result.sources[0].cost) == (112, Decimal("999.99") * 112)
    assert shop.stored().items() >= pulled.items()

    assert not failures(await shop.night())

    oldest_kept = YESTERDAY - DAY * 94
    assert imported_days(shop) == list(Window(days.start, oldest_kept - DAY))
    truth = {key: row for key, row in shop.truth(oldest_kept, YESTERDAY).items() if key[1] == "SP"}
    assert {
        key: row for key, row in shop.stored().items() if key[1] == "SP" and key[2] >= oldest_kept
    } == truth


async def test_an_empty_report_wins_over_imported_spend(shop, load):
    await load(daily(last_days(3, YESTERDAY)))
    shop.amazon.ads.campaigns = 0

    assert not failures(await shop.night())
    assert spend(shop) == []


async def test_an_import_is_no_good_pull_and_leaves_no_day_lost(shop, load):
    await load(daily([date(2024, 1, 1)]))
    await load(daily(last_days(7, YESTERDAY)))
    assert "never loaded" in (await shop.stale())["ads eu DE SP campaigns"].reason

    await shop.night()

    assert {verdict.state for verdict in (await shop.health()).verdicts} == {State.HEALTHY}


async def test_an_import_does_not_bring_the_weekly_reread_forward(shop, load):
    shop.configure(ads={"history_days": 20})
    await shop.night()
    shop.skip_to(6)
    await load(daily([YESTERDAY - DAY * 80]))

    await shop.night()

    statement = "SELECT FROM sellerflow.coverage WHERE day = %s AND requested_at::date > %s"
    assert shop.query(statement, YESTERDAY - DAY * 15, YESTERDAY + DAY) == []
    assert imported_days(shop) == []


async def test_imported_spend_is_no_baseline_for_the_spend_warning(shop, load):
    shop.configure(ads={"lookback_days": 3, "history_days": 3})
    await shop.night()

    await load(daily(last_days(30, YESTERDAY), cost="99999"))

    assert not (await shop.health()).with_state(State.NOTICE)


def test_a_query_cannot_write(shop):
    shop.query("CREATE SEQUENCE counter")

    with pytest.raises(BadInput, match="read-only"):
        list(read_query(shop.database, "SELECT nextval('counter')"))


@pytest.mark.parametrize("through", ["warehouse", "url"])
def test_the_command_imports_an_old_table(sellerflow, shop, through):
    sellerflow.write_settings(shop.values)
    shop.query("CREATE TABLE old AS SELECT date '2024-03-01' AS date, 7 AS campaign_id, 12.34::real AS spend")
    url = ["--url", shop.database.replace("postgresql:", "postgres:")] if through == "url" else []

    result = sellerflow(
        "ads", "import", "--query", "SELECT * FROM old WHERE 'a' LIKE '%';", "--product", "sb", *url
    )

    assert (result.returncode, "12.34 EUR" in result.stdout) == (0, True), result.stderr
    assert spend(shop) == [("2024-03-01", "7", "12.34")]


async def test_the_command_imports_through_a_block(sellerflow, shop, prefect_api):
    sellerflow.write_settings(shop.values)
    with temporary_settings({PREFECT_API_URL: prefect_api}):
        await SqlAlchemyConnector(connection_info="sqlite://").save("history", overwrite=True)
    query = "SELECT '2024-03-01' AS day, 7 AS campaign_id, 1.5 AS cost, 'SD' AS ad_type"

    result = sellerflow("ads", "import", "--query", query, "--block", "history", PREFECT_API_URL=prefect_api)

    assert spend(shop) == [("2024-03-01", "7", "1.5")], result.stderr

import re

from prefect_sqlalchemy import SqlAlchemyConnector

from blocks.source_database import query_rows
from blocks.stored import settings_for_worker
from flows.context import RunContext, use_context
from flows.nightly import nightly
from sellerflow.doctor.amazon import check_account
from sellerflow.ingest.probes import Probe
from sellerflow.settings import parse_settings
from tests.support.shop import failures

HEADER = "sku,unit_cost,currency\n"


async def test_a_worker_reads_a_query_through_a_block_in_the_nightly_run(books, blocks):
    goods = (
        "SELECT 'A'::char(5) AS sku, 4.125::real AS ek, 'GBP' AS currency, date '2020-01-01' AS valid_from"
    )
    source = {"query": goods, "block": "erp-costs"}
    source |= {"columns": {"unit_cost": "ek"}, "marketplace": "GB"}
    async with blocks.client():
        await SqlAlchemyConnector(connection_info=re.sub(r"^\w+", "postgresql+psycopg", books.database)).save(
            "erp-costs"
        )
        account = books.values["accounts"]["eu"] | {"sources": {"costs": source}}
        await blocks.deploy(books.values | {"accounts": {"eu": account}})
        with use_context(RunContext(await settings_for_worker(), books.clock)):
            state = await nightly(return_state=True)
    assert state.is_completed(), state.message
    assert (books.cost(-900, marketplace="GB"), books.cost()) == ("4.125 GBP", None)
    assert books.cost(account="us", marketplace="GB") is None


async def test_a_changed_source_holds_from_that_night_and_a_lost_one_is_an_alarm(open_shop, books):
    shop = open_shop(apis=())
    shop.configure(accounts={"eu": {"sources": {"costs": {"file": str(books.file)}}}})
    for rows, failed in (("A,5,EUR", False), ("A,6,EUR\nB,x,EUR", True), ("A,7,EUR", False)):
        shop.skip_to(6)
        books.file.write_text(HEADER + rows + "\n")
        assert bool(failures(await shop.night())) == failed
    assert [books.cost(days) for days in (-2, -1, 0)] == ["5 EUR", "5 EUR", "7 EUR"]

    del shop.values["accounts"]["eu"]["sources"]
    (verdict,) = (await shop.stale()).values()
    assert "no cost is pulled" in verdict.reason
    shop.configure(accounts={"eu": {"without": ["sources.costs"]}})
    assert not await shop.stale() and books.cost() == "7 EUR"


async def test_doctor_reads_the_source_and_stores_nothing(books):
    goods = "WITH goods AS (SELECT 'A' AS sku, 4.50 AS unit_cost, 'EUR' AS currency) "
    books.runtime.query_rows = query_rows
    for query, result, detail in (
        ("SELECT * FROM goods", "ok", "1 cost can be read"),
        ("SELECT * FROM goods WHERE false", "warning", "it has no rows"),
        ("SELECT *, 'US' AS marketplace FROM goods", "failed", "'US' is not one of"),
        ("SELECT * FROM gods", "failed", 'the query of accounts.eu.sources.costs failed: relation "gods"'),
    ):
        source = {"query": goods + query, "url": books.database}
        account = books.values["accounts"]["eu"] | {"sources": {"costs": source}}
        books.runtime.settings = parse_settings(books.values | {"accounts": {"eu": account}})
        finding = (await check_account(Probe(books.runtime, "eu", 30)))["eu costs source"]
        assert finding.result == result and detail in finding.detail
    assert not books.rows()

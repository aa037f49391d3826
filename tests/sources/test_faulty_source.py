"""A fault in one connector's code is reported, and stops no other connector."""

from dataclasses import replace
from functools import partial

import pytest

from sellerflow.doctor.amazon import check_account
from sellerflow.errors import Permanent, WarehouseUnavailable
from sellerflow.ingest.daily.planner import DailyPlanner
from sellerflow.ingest.probes import Probe
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.alerting import check_and_alert
from sellerflow.jobs.check import read_measurements
from sellerflow.jobs.pruning import prune
from sellerflow.jobs.scope import is_in_scope
from sellerflow.report.contents import read_report
from sellerflow.sources import CONNECTORS
from tests.sources.toy import connector
from tests.support.settlements import covered
from tests.support.shop import failures


@pytest.fixture
def shop(open_source, monkeypatch):
    """It pulls the toy and then settlements."""
    shop = open_source("toy").shop
    module = CONNECTORS["settlements"]
    monkeypatch.delitem(CONNECTORS, "settlements")
    monkeypatch.setitem(CONNECTORS, "settlements", module)
    shop.configure(
        accounts={"eu": {"settlements": True}}, settlements={"history_days": 3, "lookback_days": 3}
    )
    return shop


@pytest.fixture
def break_toy(monkeypatch):
    def break_(*steps, error=KeyError):
        def fail(*_):
            raise error("SECRET")

        monkeypatch.setattr(
            connector, "CONNECTOR", replace(connector.CONNECTOR, **dict.fromkeys(steps, fail))
        )

    return break_


@pytest.mark.parametrize("when", ["made", "planning"])
async def test_a_planner_that_raises_fails_the_night_once(shop, break_toy, monkeypatch, when):
    if when == "made":
        break_toy("planner")
    else:
        source = replace(connector.SOURCE, unsettled_days=lambda *_: {}["SECRET"])
        planner = partial(DailyPlanner, source)
        monkeypatch.setattr(connector, "CONNECTOR", replace(connector.CONNECTOR, planner=planner))

    (failed,) = failures(await shop.night())

    assert failed.name == "toy"
    assert failed.cause.startswith(
        "its pulls could not be planned: unexpected KeyError at test_faulty_source.py:"
    )
    assert len(covered(shop)) == 3


async def test_a_judge_that_raises_is_stale_and_its_open_problems_do_not_recover(shop, break_toy):
    events = []

    async def check():
        async with shop.runtime() as runtime:
            check = await check_and_alert(
                runtime, None, lambda change, each: events.append(f"{each.name} {change}")
            )
        return {verdict.name: verdict for verdict in check.health.verdicts}

    await check()
    events.clear()
    break_toy("freshness")
    await shop.night()

    verdicts = await check()

    fault = verdicts["toy freshness check"]
    assert (fault.state, "KeyError" in fault.last_error, "SECRET" in str(fault)) == ("stale", True, False)
    assert is_in_scope(fault, Scope(source="toy"), shop.settings)
    assert not is_in_scope(fault, Scope(source="settlements"), shop.settings)
    assert events == ["toy freshness check stale", "settlements eu transactions recovered"]


async def test_every_other_step_names_the_fault_and_carries_on(shop, break_toy):
    break_toy("doctor", "prune", "sections", "measurements", "early_warnings", "has_data")
    async with shop.runtime() as runtime:
        shop.query("INSERT INTO sellerflow.settlement_lags VALUES ('eu', '2020-01-01', 1, 1)")
        with pytest.raises(Permanent, match="toy could not be pruned: unexpected KeyError"):
            await prune(runtime)
        findings = await check_account(Probe(runtime, "eu", 30))
        report = await read_report(runtime)
        measurements = await read_measurements(runtime)

    assert shop.query("SELECT FROM sellerflow.settlement_lags") == []
    assert (findings["eu toy"].result, findings["eu SP-API settlements"].result) == ("failed", "ok")
    assert [section.key for section in report.sections] == ["toy", "settlements", "feeds-eu", "alerts"]
    assert report.sections[0].about.startswith("This could not be drawn: unexpected KeyError")
    assert [each.key for each in measurements] == ["toy_errors", "settlement_lag"]
    assert "toy early warnings" in await shop.stale()
    del shop.values["accounts"]["eu"]["sp_api"]
    assert "settings eu sp_api" in await shop.stale()


async def test_a_database_failure_is_no_fault_of_one_connector(shop, break_toy):
    break_toy("planner", "freshness", error=WarehouseUnavailable)

    for job in (shop.night, shop.health):
        with pytest.raises(WarehouseUnavailable):
            await job()

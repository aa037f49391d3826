"""One line in the registry brings a source into every command, through the real flows."""

import json
import os
from pathlib import Path
from subprocess import CompletedProcess

import pytest

from sellerflow.core.clock import Clock
from sellerflow.core.days import DAY, last_days
from tests.support import forking


@pytest.fixture
def clock():
    return Clock()


def test_the_toy_joins_every_command(open_source, sellerflow, prefect_api, clock):
    toy = open_source("toy")
    shop, week = toy.shop, last_days(7, clock.now().date() - DAY)
    sellerflow.write_settings(shop.values)
    shop.query("INSERT INTO sellerflow.toy_loads VALUES ('eu', '2020-01-01', '2020-01-02')")

    def run(*arguments):
        env = os.environ | sellerflow.env | {"PREFECT_API_URL": prefect_api}
        with forking.start(
            [Path(__file__).with_name("command.py"), *arguments], env=env, cwd=sellerflow.folder
        ) as process:
            output = process.communicate()
        return CompletedProcess(arguments, process.returncode, *output)

    assert ", toy." in " ".join(run("nightly", "--help").stdout.split())
    assert "eu SP-API visits visits can be read" in " ".join(run("doctor").stdout.split())

    night = run("nightly", "--source", "toy")
    assert (night.returncode, night.stderr) == (0, "")
    assert toy.stored() == toy.truth(week)
    assert sorted(row.day for row in shop.query("SELECT day FROM sellerflow.toy_loads")) == list(week)

    gap = week.start + DAY * 2
    shop.query("DELETE FROM sellerflow.coverage WHERE day = %s", gap)
    shop.query("DELETE FROM raw.toy_visits WHERE day = %s", gap)
    (verdict,) = (
        each for each in json.loads(run("status", "--json").stdout)["sources"] if each["kind"] == "toy"
    )
    assert (verdict["state"], verdict["reason"]) == ("stale", f"missing 1 day ({gap})")
    assert run("report").returncode == 1
    page = (sellerflow.folder / "sellerflow-report.html").read_text()
    assert '<li class="stale">Visits' in page and f"<title>{gap}: missing</title>" in page

    assert run("backfill").returncode == 0
    assert toy.stored() == toy.truth(week)

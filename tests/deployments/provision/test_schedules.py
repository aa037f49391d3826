"""Schedules as settings: what they take, when Prefect makes them due, and what a deploy does with them."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
import tomlkit
from prefect.server.schemas.schedules import CronSchedule

from deployments.provision.changes import Changes
from deployments.provision.scheduled_jobs import JOBS, scheduled_jobs
from deployments.provision.silence_limits import silence_limits
from sellerflow.errors import SettingsError
from sellerflow.settings import parse_settings
from tests.support.prefect.provisioning import provisioned, seller

BERLIN, LONDON = "Europe/Berlin", "Europe/London"
CLOCK_CHANGES = [datetime(2027, 3, 28, 1, tzinfo=UTC), datetime(2027, 10, 31, 1, tzinfo=UTC)]
HOUR = timedelta(hours=1)
PRICE_EDITS = {
    "parameters": {"record": "price", "account": "eu"},
    "work_queue_name": "shop",
    "tags": ["mine", "sellerflow"],
}


def effective(**values):
    settings = parse_settings(seller(**{"timezone": BERLIN, **values}))
    return settings, {job: each for job in scheduled_jobs(settings) if (each := job.schedule(settings))}


def limits(**values):
    changes = Changes()
    return {
        each.deployment: each.limit for each in silence_limits(*effective(**values), changes)
    }, changes.warnings


async def due(schedule, around, days=2):
    span = timedelta(days=days)
    on_server = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    dates = await on_server.get_dates(start=around - span, end=around + span)
    return [datetime.fromtimestamp(each.timestamp(), UTC) for each in dates]


def gaps(times):
    return {b - a for a, b in pairwise(times)}


@pytest.mark.parametrize("change", CLOCK_CHANGES)
async def test_no_hourly_job_misses_a_run_when_the_clocks_change(change):
    found = {job.key: gaps(await due(each, change, days=0.25)) for job, each in effective()[1].items()}
    hourly = {key: {HOUR} for key in ("backfill", "freshness", "inventory", "price", "listing")}
    assert found == {**hourly, "sender": {timedelta(minutes=5)}, "nightly": set(), "audit": set()}


@pytest.mark.parametrize("change", CLOCK_CHANGES)
@pytest.mark.parametrize("time", ["06:00", "02:30", "02:00"])
async def test_a_daily_job_runs_once_each_local_day_even_in_the_skipped_or_repeated_hour(change, time):
    schedule = effective(schedules={"nightly": time})[1][JOBS[0]]
    local = [each.astimezone(ZoneInfo(BERLIN)) for each in await due(schedule, change + 12 * HOUR)]
    assert len(local) == 4 and gaps([each.date() for each in local]) == {timedelta(days=1)}
    skipped = time < "03" and change.month == 3
    assert [f"{each:%H:%M}" for each in local] == [time, f"03{time[2:]}" if skipped else time, time, time]


@pytest.mark.parametrize("change", CLOCK_CHANGES)
@pytest.mark.parametrize(
    "cron",
    ["*/15 * * * *", "0 */2 * * *", "*/30 6-22 * * *", "0 9,13 * * mon-fri", "30 2 * * 7", "0 0-23 * * *"],
)
async def test_a_silence_limit_is_a_little_longer_than_every_gap_of_its_schedule(change, cron):
    schedule = effective(schedules={"sender": cron})[1][JOBS[6]]
    longest = max(gaps(await due(schedule, change, days=0.5 if cron == "*/15 * * * *" else 9)))
    slack = limits(schedules={"sender": cron})[0]["feeds-send"] - longest
    assert timedelta(minutes=40) <= slack <= timedelta(minutes=100)


def test_a_silence_limit_follows_a_faster_schedule_and_keeps_a_threshold_that_fits():
    assert limits()[0]["nightly"] == 30 * HOUR
    assert limits(schedules={"nightly": "0 6,18 * * *"})[0]["nightly"] == 18 * HOUR
    chosen = {"silent_after": {"sources": "3h"}}
    found, warnings = limits(
        schedules={"price": "0 */6 * * *", "listing": "*/10 * * * *"}, automations=chosen
    )
    assert (found["feeds-listing"], found["feeds-price"]) == (3 * HOUR, 8.5 * HOUR)
    assert len(warnings) == 1 and "silent_after.sources" in warnings[0]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('"6:05"', "5 6 * * *"),
        ("06:05:00", "5 6 * * *"),
        ('" 0  6 * * MON "', "0 6 * * mon"),
        ("false", "off"),
    ],
)
def test_a_schedule_as_people_type_it(typed, meant):
    values = seller(**tomlkit.loads(f"schedules.nightly = {typed}").unwrap())
    assert parse_settings(values).schedules.nightly == meant


@pytest.mark.parametrize(
    "typed",
    [
        "",
        "6",
        True,
        "24:00",
        "6pm",
        "hourly",
        "0 6 * *",
        "0 0 6 * * *",
        "61 * * * *",
        "0 6 31 2 *",
        "0 6 L * *",
    ],
)
def test_a_bad_schedule_is_refused_by_its_key(typed):
    with pytest.raises(SettingsError, match=r'schedules\.price: .*"06:00".*"off"'):
        parse_settings(seller(schedules={"price": typed}))


def delete_schedule(site, deployment):
    found = site.deployment(deployment)
    for schedule in found["schedules"]:
        site.delete(f"/deployments/{found['id']}/schedules/{schedule['id']}")
    return found["id"]


def deploy(site, *, overwrite=False, **values):
    """Deploy, and return its changes with a copy of what the server then holds."""
    changes = site.deploy(seller(timezone=BERLIN, **values), overwrite=overwrite)
    deployments = site.named("deployments")
    schedules = {name: each["schedules"][0] for name, each in deployments.items() if each["schedules"]}
    silent = {
        name.split()[1]: each for name, each in site.named("automations").items() if "is silent" in name
    }
    return SimpleNamespace(changes=changes, deployments=deployments, schedules=schedules, silent=silent)


def crons(deployed):
    return {
        name: (each["schedule"]["cron"], each["schedule"]["timezone"], each["active"])
        for name, found in deployed.deployments.items()
        for each in found["schedules"]
        if each["slug"]
    }


def limit_in_hours(automation):
    return automation["trigger"]["triggers"][0]["within"] / 3600


# Each of these fixtures carries on from the one that it takes, and returns what its test checks.


@pytest.fixture(scope="module")
def site(prefect_api):
    with provisioned(prefect_api) as site:
        yield site


@pytest.fixture(scope="module")
def upgraded(site):
    first = deploy(site)
    # Older releases put every schedule in the local zone, and kept no record of them.
    record = site.named("block_documents", include_secrets=True)["sellerflow-last-deploy"]["data"]["value"]
    released = {key: value for key, value in json.loads(record).items() if key != "schedules"}
    released["deployments"]["feeds/feeds-price"] = "an earlier release's"
    site.edit_block("sellerflow-last-deploy", value=json.dumps(released))
    edits = {"feeds-price": "10,40 * * * *", "nightly": "0 5 * * 1-5"}
    for name, (cron, _, _) in crons(first).items():
        schedule = {"cron": edits.get(name, cron), "timezone": LONDON if name == "feeds-audit" else BERLIN}
        site.edit_schedule(name, schedule=schedule, active=name != "feeds-listing")
    delete_schedule(site, "backfill")
    site.edit_deployment("feeds-price", **PRICE_EDITS, work_pool_name="sellerflow")

    upgraded = deploy(site)
    upgraded.second_changes = site.deploy(seller(timezone=BERLIN))
    return upgraded


@pytest.fixture(scope="module")
def changed(site, upgraded):
    site.edit_schedule("nightly", schedule={"interval": 7200})
    site.edit_schedule("feeds-price", schedule={"interval": 7200})
    site.post(
        f"/deployments/{delete_schedule(site, 'freshness')}/schedules",
        json=[{"schedule": {"interval": 7200}}],
    )
    return deploy(site, schedules={"nightly": "07:30", "inventory": "off", "audit": "22:00"})


@pytest.fixture(scope="module")
def overwritten(site, changed):
    site.edit_schedule("nightly", schedule={"interval": 7200})
    return deploy(site, overwrite=True)


def test_an_upgrade_moves_hourly_schedules_to_utc_and_keeps_edits_and_pauses(upgraded):
    changes = upgraded.changes
    assert crons(upgraded) == {
        "nightly": ("0 5 * * 1-5", BERLIN, True),
        "freshness": ("0 * * * *", "UTC", True),
        "feeds-inventory": ("0 * * * *", "UTC", True),
        "feeds-price": ("10,40 * * * *", "UTC", True),
        "feeds-listing": ("45 * * * *", "UTC", False),
        "feeds-send": ("2-59/5 * * * *", "UTC", True),
        "feeds-audit": ("10 4 * * *", LONDON, True),
    }
    assert {name.split()[1] for name in changes.kept} == {"nightly", "backfill", "feeds-price", "feeds-audit"}
    deleted, paused = changes.warnings
    assert "backfill schedule was deleted" in deleted and 'schedules.listing = "off"' in paused
    assert changes.made["Updated", "deployment"] == ["feeds-price"]
    assert {key: upgraded.deployments["feeds-price"][key] for key in PRICE_EDITS} == PRICE_EDITS
    assert not upgraded.second_changes.made


def test_silence_is_judged_by_the_edited_schedule_and_by_any_run_where_that_is_stopped(upgraded):
    names = ("backfill", "feeds-listing", "nightly")
    any_run = [name for name in names if "auto-scheduled" not in json.dumps(upgraded.silent[name]["trigger"])]
    assert any_run == ["backfill", "feeds-listing"]
    assert limit_in_hours(upgraded.silent["nightly"]) == 72 + 6


def test_a_changed_setting_wins_and_off_removes_the_schedule_with_its_automation(upgraded, changed):
    schedules, silent = {name: each["schedule"] for name, each in changed.schedules.items()}, changed.silent
    assert (schedules["nightly"]["cron"], schedules["feeds-price"]["interval"]) == ("30 7 * * *", 7200)
    assert limit_in_hours(silent["feeds-price"]) == limit_in_hours(silent["freshness"]) == 3.5
    assert "feeds-inventory" not in schedules and "feeds-inventory" not in silent
    assert "backfill" not in schedules and "backfill" in silent
    assert sum("was deleted" in warning for warning in changed.changes.warnings) == 1
    # The first run at the new time may come 42 hours after the last, so the timer must start again.
    assert silent["feeds-audit"]["updated"] > upgraded.silent["feeds-audit"]["updated"]


def test_overwrite_discards_edits(changed, overwritten):
    assert changed.deployments["feeds-price"]["parameters"] == PRICE_EDITS["parameters"]
    assert overwritten.deployments["feeds-price"]["parameters"] == {"record": "price"}
    assert {name: each[0] for name, each in crons(overwritten).items()} == {
        job.deployment: each.cron for job, each in effective()[1].items()
    }

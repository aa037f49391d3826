"""Schedules as settings: what they take, when Prefect makes them due, and what a deploy does with them."""

import json
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
import tomlkit
from prefect.server.schemas.schedules import CronSchedule

from deployments.provision.changes import Changes
from deployments.provision.scheduled_jobs import JOBS, scheduled_jobs
from deployments.provision.silence_limits import silence_limits
from sellerflow.errors import SettingsError
from sellerflow.settings import parse_settings
from tests.support.provisioning import provisioned, seller

BERLIN, LONDON = "Europe/Berlin", "Europe/London"
CLOCK_CHANGES = [datetime(2027, 3, 28, 1, tzinfo=UTC), datetime(2027, 10, 31, 1, tzinfo=UTC)]
HOUR = timedelta(hours=1)


def in_force(**values):
    settings = parse_settings(seller(**{"timezone": BERLIN, **values}))
    return settings, {job: each for job in scheduled_jobs(settings) if (each := job.schedule(settings))}


def limits(**values):
    changes = Changes()
    return {
        each.deployment: each.limit for each in silence_limits(*in_force(**values), changes)
    }, changes.warnings


async def due(schedule, around, days=2):
    span = timedelta(days=days)
    prefects = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    dates = await prefects.get_dates(start=around - span, end=around + span)
    return [datetime.fromtimestamp(each.timestamp(), UTC) for each in dates]


def gaps(times):
    return {b - a for a, b in pairwise(times)}


@pytest.mark.parametrize("change", CLOCK_CHANGES)
async def test_no_hourly_job_misses_a_run_when_the_clocks_change(change):
    found = {job.key: gaps(await due(each, change, days=0.25)) for job, each in in_force()[1].items()}
    hourly = {key: {HOUR} for key in ("backfill", "freshness", "inventory", "price", "listing")}
    assert found == {**hourly, "sender": {timedelta(minutes=5)}, "nightly": set(), "audit": set()}


@pytest.mark.parametrize("change", CLOCK_CHANGES)
@pytest.mark.parametrize("time", ["06:00", "02:30", "02:00"])
async def test_a_daily_job_runs_once_each_local_day_even_in_the_skipped_or_repeated_hour(change, time):
    schedule = in_force(schedules={"nightly": time})[1][JOBS[0]]
    local = [each.astimezone(ZoneInfo(BERLIN)) for each in await due(schedule, change + 12 * HOUR)]
    assert len(local) == 4 and gaps([each.date() for each in local]) == {timedelta(days=1)}
    skipped = time < "03" and change.month == 3
    assert [f"{each:%H:%M}" for each in local] == [time, f"03{time[2:]}" if skipped else time, time, time]


@pytest.mark.parametrize("change", CLOCK_CHANGES)
@pytest.mark.parametrize(
    "cron",
    ["*/15 * * * *", "0 */2 * * *", "*/30 6-22 * * *", "0 9,13 * * mon-fri", "30 2 * * 7", "0 0-23 * * *"],
)
async def test_a_watch_outlasts_every_gap_of_its_schedule_and_by_little(change, cron):
    schedule = in_force(schedules={"sender": cron})[1][JOBS[6]]
    longest = max(gaps(await due(schedule, change, days=0.5 if cron == "*/15 * * * *" else 9)))
    slack = limits(schedules={"sender": cron})[0]["feeds-send"] - longest
    assert timedelta(minutes=40) <= slack <= timedelta(minutes=100)


def test_a_watch_follows_a_faster_schedule_and_keeps_a_threshold_that_fits():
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


@pytest.fixture(scope="module")
def site(prefect_api):
    with provisioned(prefect_api) as site:
        site.deploy(seller(timezone=BERLIN))
        yield site


def crons(site):
    return {
        name: (each["schedule"]["cron"], each["schedule"]["timezone"], each["active"])
        for (name, slug), each in site.schedules().items()
        if slug
    }


def watch(site, deployment):
    return site.named("automations").get(f"sellerflow: {deployment} is silent")


def counts_any_run(site, deployment):
    return "auto-scheduled" not in json.dumps(watch(site, deployment)["trigger"])


def delete_schedule(site, deployment):
    found = site.named("deployments")[deployment]
    for schedule in found["schedules"]:
        site.delete(f"/deployments/{found['id']}/schedules/{schedule['id']}")
    return found["id"]


def test_an_upgrade_moves_hourly_schedules_to_utc_and_keeps_edits_and_pauses(site):
    # As the releases left it: every schedule in the local zone, and no record of them.
    last_deploy = site.named("block_documents", include_secrets=True)["sellerflow-last-deploy"]["data"][
        "value"
    ]
    released = {key: value for key, value in json.loads(last_deploy).items() if key != "schedules"}
    released["deployments"]["feeds/feeds-price"] = "an earlier release's"
    site.edit_block("sellerflow-last-deploy", value=json.dumps(released))
    edits = {"feeds-price": "10,40 * * * *", "nightly": "0 5 * * 1-5"}
    for name, (cron, _, _) in crons(site).items():
        schedule = {"cron": edits.get(name, cron), "timezone": LONDON if name == "feeds-audit" else BERLIN}
        site.edit_schedule(name, schedule=schedule, active=name != "feeds-listing")
    delete_schedule(site, "backfill")
    chosen = {"parameters": {"record": "price", "account": "eu"}, "work_queue_name": "shop"}
    site.reschedule("feeds-price", **chosen, tags=["mine", "sellerflow"], work_pool_name="sellerflow")

    changes = site.deploy(seller(timezone=BERLIN))

    assert crons(site) == {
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
    price = site.named("deployments")["feeds-price"]
    assert changes.made["Updated", "deployment"] == ["feeds-price"]
    assert {key: price[key] for key in chosen} == chosen and price["tags"] == ["mine", "sellerflow"]
    # Where the schedule has been stopped, whatever starts the runs in its place keeps the watch quiet.
    stopped = [name for name in ("backfill", "feeds-listing", "nightly") if counts_any_run(site, name)]
    assert stopped == ["backfill", "feeds-listing"]
    assert watch(site, "nightly")["trigger"]["triggers"][0]["within"] == (72 + 6) * 3600
    assert not site.deploy(seller(timezone=BERLIN)).made


def test_a_changed_setting_wins_and_off_removes_the_schedule_with_its_watch(site):
    site.edit_schedule("nightly", schedule={"interval": 7200})
    site.edit_schedule("feeds-price", schedule={"interval": 7200})
    _, freshness = [delete_schedule(site, name) for name in ("backfill", "freshness")]
    site.post(f"/deployments/{freshness}/schedules", json=[{"schedule": {"interval": 7200}}])
    before = watch(site, "feeds-audit")

    changes = site.deploy(
        seller(timezone=BERLIN, schedules={"nightly": "07:30", "inventory": "off", "audit": "22:00"})
    )

    schedules = {name: each["schedule"] for (name, _), each in site.schedules().items()}
    assert (schedules["nightly"]["cron"], schedules["feeds-price"]["interval"]) == ("30 7 * * *", 7200)
    assert watch(site, "feeds-price")["trigger"]["triggers"][0]["within"] == 3.5 * 3600
    assert "feeds-inventory" not in schedules and not watch(site, "feeds-inventory")
    assert "backfill" not in schedules and watch(site, "backfill")
    assert sum("was deleted" in warning for warning in changes.warnings) == 1
    assert watch(site, "freshness")["trigger"]["triggers"][0]["within"] == 3.5 * 3600
    # The first run at the new time may come 42 hours after the last, so the clock must start again.
    assert watch(site, "feeds-audit")["updated"] > before["updated"]


@pytest.mark.long
def test_overwrite_discards_edits(site):
    site.edit_schedule("nightly", schedule={"interval": 7200})
    delete_schedule(site, "backfill")
    site.reschedule("feeds-price", parameters={"record": "price", "account": "eu"})
    site.deploy(seller(timezone=BERLIN), overwrite=True)
    assert site.named("deployments")["feeds-price"]["parameters"] == {"record": "price"}
    assert {name: each[0] for name, each in crons(site).items()} == {
        job.deployment: each.cron for job, each in in_force()[1].items()
    }

"""What each release stored and left unfinished survives an upgrade."""

import re
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.commands import wait_until
from tests.support.services import query
from tests.upgrade.installations import FIRST, RELEASES, TODAY, install
from tests.upgrade.names import breaks, json_fields
from tests.upgrade.scenario import ACCEPTED, HISTORY_DAYS, IN_FLIGHT, PENDING, TITLE, upgraded

pytestmark = pytest.mark.slow


BETWEEN = list(RELEASES)[1:-1]
"""CI upgrades from the first release and the latest, so that its time does not grow with each release."""


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.release] * (name in BETWEEN)) for name in RELEASES],
)
def site(request, tmp_path_factory, postgres, prefect_api):
    folder, release = tmp_path_factory.mktemp("upgrade"), install(RELEASES[request.param])
    with upgraded(folder, postgres, prefect_api, release, whole_worker=request.param == FIRST) as site:
        yield site


def total(feeds, field):
    return sum(each[field] for each in feeds["standings"])


def each_once(*changes):
    return Counter((sku, where, value) for skus, where, value in changes for sku in skus)


def how_it_runs(deployment):
    schedules = [(each["schedule"]["cron"], each["active"]) for each in deployment["schedules"]]
    return schedules, [deployment[key] for key in ("entrypoint", "parameters", "work_pool_name", "paused")]


def source_events(site):
    occurred = {"since": site.began_at.isoformat()}
    return site.server.events(event={"prefix": ["sellerflow.source."]}, occurred=occurred, order="ASC")


def is_new(site, event):
    return datetime.fromisoformat(event["occurred"]) > site.upgraded_at


def test_the_release_left_work_of_every_kind(site):
    assert [total(site.feeds_before, field) for field in ("in_flight", "pending", "rejected")] == [9, 6, 1]
    assert [hold["sku"] for hold in site.feeds_before["holds"]] == ["HELD"]
    assert len(site.queued_feeds) == 3 and len(site.queued_reports) == 2
    assert site.rows_before["raw.ad_spend_daily"] and site.rows_before["raw.settlement_events"]
    assert "2 sources are stale" in site.webhook.titles[site.alerts_before - 1]


def test_every_run_completes_before_and_after_the_new_deploy_and_doctor_passes(site):
    states = [site.server.run(run)["state"] for run in site.runs]
    assert [state["message"] for state in states if state["name"] != "Completed"] == []
    assert [check for check in site.checks if check["result"] == "failed"] == []


def test_every_value_reaches_amazon_exactly_once(site):
    before_deploy = each_once(
        (ACCEPTED, "DE", 21),
        ([*ACCEPTED, "SOLD-OUT"], "stock", 11),
        (IN_FLIGHT, "DE", 22),
        (IN_FLIGHT, "FR", 22),
        (IN_FLIGHT, "stock", 12),
        ([*PENDING, IN_FLIGHT[0]], "DE", 23),
        (["SOLD-OUT"], "stock", 0),
        (PENDING[:1], "DE", TITLE),
        (PENDING[:1], "stock", 15 - 2),  # The buffer that was set in the UI.
    )
    assert site.sent_before_deploy == before_deploy
    after = each_once((["HELD"], "DE", 200), (ACCEPTED[:1], "DE", 24), (PENDING[:1], "stock", 16 - 2))
    assert site.sent() == before_deploy + after
    assert len(site.refusals) == 1
    assert site.catalogue.price("eu", IN_FLIGHT[0], "DE") == 23
    assert site.catalogue.quantity("eu", "SOLD-OUT") == 0


def test_the_feeds_in_flight_are_collected_even_one_whose_id_the_release_never_learnt(site):
    polled = {
        call.path.rpartition("/")[2]
        for call in site.amazon.calls
        if call.operation == "get_feed" and call.at > site.upgraded_at
    }
    assert {feed.id for feed in site.queued_feeds} <= polled
    assert [total(site.feeds_after, field) for field in ("in_flight", "pending", "rejected")] == [0, 0, 1]


def test_the_migrations_keep_every_stored_row(site):
    tables = [name for name in site.rows_before if name.startswith("raw.")]
    assert [name for name in tables if site.rows_migrated[name] != site.rows_before[name]] == []


def test_the_queued_reports_are_collected_and_no_other_old_day_is_read_again(site):
    downloads = [call.path for call in site.amazon.calls if call.operation == "download"]
    assert [sum(report.id in path for path in downloads) for report in site.queued_reports] == [1, 1]
    reports = site.amazon.ads.reports
    old = [reports[id] for id in site.reports_before]
    new = [report for id, report in reports.items() if id not in site.reports_before]
    assert {report.profile_id for report in new} == {report.profile_id for report in old}
    assert min(report.start for report in new) > min(report.start for report in old)


def test_the_warehouse_equals_amazons_figures(site):
    today = datetime.now(UTC).date()
    days = today - timedelta(HISTORY_DAYS - 1), today - timedelta(2)
    spend = """SELECT marketplace, ad_product, date, sum(cost) FROM raw.ad_spend_daily
        WHERE date BETWEEN %s AND %s GROUP BY 1, 2, 3"""
    true = {key: totals.cost for key, totals in site.amazon.ads.totals(*days).items()}
    assert true and {row[:3]: row[3] for row in query(site.database, spend, *days)} == true

    days = today - timedelta(5), today - timedelta(4)
    money = """SELECT account, marketplace, currency, day, sum(amount) FROM analytics.settlements_accrual
        WHERE day BETWEEN %s AND %s GROUP BY 1, 2, 3, 4"""
    true = site.amazon.sp_api.finances.totals(*days, "accrual", transfers=False)
    assert true and {row[:4]: row[4] for row in query(site.database, money, *days)} == true


def test_the_users_table_views_and_grants_survive(site):
    def as_analyst(statement):
        return query(f"{site.database}&options=-crole%3Danalyst", statement)

    assert as_analyst("SELECT current_user::text, * FROM raw.purchase_orders") == [("analyst", 1, "theirs")]
    for name, rows in site.rows_before.items():
        assert as_analyst(f"SELECT count(*) FROM {name}")[0].count >= bool(rows), name


def test_alerts_carry_on_where_the_release_left_them_and_none_is_false(site):
    def transitions():
        events = [event for event in source_events(site) if is_new(site, event)]
        return [
            (each["event"].rpartition(".")[2], each["resource"]["prefect.resource.name"]) for each in events
        ]

    wait_until(lambda: len(transitions()) >= 3, seconds=20)
    assert sorted(transitions()) == [
        ("recovered", "ads eu FR SP campaigns"),
        ("recovered", "feeds eu DE price hold"),
        ("stale", "feeds eu FR price hold"),
    ]
    bodies = site.webhook.bodies[site.alerts_before :]
    assert site.webhook.titles[site.alerts_before :] == [
        "1 source has recovered, 1 warning, 1 source is still stale",
        "1 source is stale, 1 problem is over",
    ], bodies
    assert "ads.max_wait" in bodies[0]  # A true warning: the queued reports took longer than that.


def test_the_new_deploy_keeps_what_was_stored_edited_paused_and_disabled(site):
    before, after = site.stored_before, site.stored_after
    for kind in ("deployments", "block_documents"):
        assert {name: after[kind][name]["id"] for name in before[kind]} == {
            name: each["id"] for name, each in before[kind].items()
        }
    assert after["block_documents"]["sellerflow"]["data"]["feeds__stock_buffer"] == 2
    for name, deployment in before["deployments"].items():
        assert how_it_runs(after["deployments"][name]) == how_it_runs(deployment), name
    zones = {
        name: [s["schedule"]["timezone"] for s in each["schedules"]]
        for name, each in after["deployments"].items()
    }
    assert (zones["nightly"], zones["feeds-send"]) == ([site.zone], ["UTC"])
    disabled = [name for name, each in after["automations"].items() if not each["enabled"]]
    assert disabled == ["sellerflow: feeds-send is silent"]
    assert all(after["limit"][key] == before["limit"][key] for key in ("id", "limit", "active"))


def test_the_release_stops_at_a_database_that_today_has_migrated(site):
    done = site.old("feeds", "status")
    if site.release.migrations == TODAY.migrations:
        assert done.returncode == 0, done.stderr
    else:
        assert done.returncode == 1 and "a newer sellerflow has migrated" in done.stderr


def test_every_released_json_field_and_event_is_still_there(site):
    def fields(event, name):
        return json_fields({part: event[part] for part in ("resource", "payload")}, f"event {name} ")

    page = (site.release.source / "docs/public-api.md").read_text()
    names = re.findall(r"`(sellerflow\.[\w.]+)`", page.partition("## Events")[2].partition("\n## ")[0])
    released, today = set(site.fields_before), set(site.fields_after)
    for event in source_events(site):
        if is_new(site, event):
            today.update(fields(event, event["event"]))
        else:  # The page promises the same labels and payload for every event.
            released.update(field for name in names for field in fields(event, name))
    assert {"event sellerflow.source.recovered .payload.fix", "json status .sources[].fix"} <= released
    assert breaks(released, today) == []

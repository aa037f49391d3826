"""A seller runs a release, stops it in the middle of its work, upgrades and carries on.

It asserts only that each step ran. The tests judge what it leaves and what it noted on the way.
"""

import json
import os
from collections import Counter
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from deployments.server.environment import NO_TELEMETRY
from sellerflow.sandbox import Sandbox
from sellerflow.sandbox.sp_api.messages import Issue
from tests.support.commands import wait_until
from tests.support.prefect.workers import ENDED, Server, Worker, flow_process
from tests.support.servers.webhooks import serve_webhook
from tests.support.services import create_database, query
from tests.upgrade.installations import TODAY
from tests.upgrade.names import json_fields

ACCEPTED, IN_FLIGHT, PENDING = (
    [f"{group}-{number}" for number in (1, 2, 3)] for group in ("ACCEPTED", "IN-FLIGHT", "PENDING")
)
HISTORY_DAYS = 12
TITLE = "Fußmatte"
_THEIRS = """
    CREATE TABLE raw.purchase_orders (id integer PRIMARY KEY, note text);
    INSERT INTO raw.purchase_orders VALUES (1, 'theirs');
    CREATE VIEW analytics.their_tacos AS SELECT * FROM analytics.tacos_daily;
    CREATE VIEW analytics.their_sales AS SELECT * FROM analytics.settlements_accrual;
    DO $$ BEGIN CREATE ROLE analyst; EXCEPTION WHEN duplicate_object THEN END $$;
    GRANT USAGE ON SCHEMA raw, analytics TO analyst;
    GRANT SELECT ON ALL TABLES IN SCHEMA raw, analytics TO analyst;
"""
_RELATIONS = """
    SELECT table_schema || '.' || table_name, string_agg(quote_ident(column_name), ', ' ORDER BY ordinal_position)
    FROM information_schema.columns WHERE table_schema IN ('raw', 'analytics') GROUP BY 1
"""


def _zone():
    """One in which no day ends during the test, since a day's first snapshot is rightly sent in full."""
    return "Asia/Tokyo" if datetime.now(ZoneInfo("Europe/Berlin")).hour == 23 else "Europe/Berlin"


def _plain(field, value):
    return value[0]["value"] if field == "item_name" else value


def prices(skus, price, marketplace="DE"):
    return [{"sku": sku, "marketplace": marketplace, "price": price} for sku in skus]


def stock(skus, quantity):
    return [{"sku": sku, "quantity": quantity} for sku in skus]


class Site:
    def __init__(self, stack, folder, postgres, api_url, release):
        self.stack, self.folder, self.api_url, self.release = stack, folder, api_url, release
        self.began_at = datetime.now(UTC)
        self.server = stack.enter_context(Server(self.api_url))
        self.server.empty()
        stack.callback(self.server.empty)
        self.amazon = stack.enter_context(Sandbox(accounts={"eu": ["DE", "FR"]}))
        self.feeds, self.catalogue = self.amazon.sp_api.feeds, self.amazon.sp_api.catalogue
        self.database, self.webhook = create_database(postgres), serve_webhook(stack)
        self.refusals, self.runs, self.zone = [], [], _zone()
        env = {
            "PREFECT_API_URL": self.api_url,
            "SELLERFLOW_HOME": str(folder / "home"),
            "SELLERFLOW_CONFIG": str(folder / "shop.toml"),
            "SELLERFLOW_ACCOUNTS__EU__SOURCES__INVENTORY__FILE": str(folder / "inventory.json"),
        }
        self.old, self.new = release.command(folder, env), TODAY.command(folder, env)

    def set_up(self):
        if "0009_complete_totals" not in self.release.migrations:
            # These releases pull a vendor's profile without being asked, and the upgrade must go on pulling it.
            self.amazon.ads.add_profile("eu", "DE", type="vendor")
        self.amazon.sp_api.quotas.lift()
        self.feeds.processing_time = timedelta(0)
        for sku in (*ACCEPTED, *IN_FLIGHT, *PENDING, "HELD", "REJECTED", "SOLD-OUT"):
            self.catalogue.add_listing("eu", sku, price=20, quantity=10)
        self.catalogue.reject = self._reject
        self.old.write_settings(
            {
                "accounts": self.amazon.settings(sp_api=True)["accounts"],
                "database_url": self.database,
                "timezone": self.zone,
                "ads": {"lookback_days": 5, "history_days": HISTORY_DAYS, "restatement_days": 0}
                | {"poll_interval": "1s", "max_wait": "3s", "retries": 0},
                "settlements": {"lookback_days": 3, "history_days": 6},
                "feeds": {"poll_interval": "1s", "max_wait": "30s", "patch_below": 3, "quota_limit": 0},
                "alerts": {"urls": [self.webhook.url]},
            }
        )
        (self.folder / "sellerflow.toml").rename(self.folder / "shop.toml")

    def _reject(self, _marketplace, message):
        if message["sku"] == "REJECTED":
            self.refusals.append(message)
            return Issue("90220", "The price is not allowed.")
        return None

    def do(self, command, *arguments, status=0):
        done = command(*arguments)
        assert done.returncode == status, f"{arguments}: {done.stdout}{done.stderr}"
        return done.stdout

    def write(self, kind, rows):
        (file := self.folder / f"{kind}.json").write_text(json.dumps(rows))
        return file

    def enqueue(self, command, kind, rows):
        self.do(command, "feeds", "enqueue", kind, self.write(kind, rows), "--account", "eu")

    def start(self, deployment):
        """A worker serves this queue alone, so that no scheduled run comes in between."""
        self.runs.append(self.server.start(deployment, "by-hand"))
        return self.runs[-1]

    def execute(self, run):
        """Start the process that a worker would start for the run. A whole worker costs ten times as much."""
        self.server.post(
            "/work_pools/sellerflow/workers/heartbeat",
            json={"name": "by-hand", "heartbeat_interval_seconds": 600},
        )
        self.server.post(f"/flow_runs/{run}/set_state", json={"state": {"type": "PENDING"}})
        (home := self.folder / run).mkdir()
        env = {"HOME": str(home), "SSL_CERT_FILE": os.environ["SSL_CERT_FILE"], **NO_TELEMETRY}
        self.stack.enter_context(flow_process(self.api_url, run, home / "run.log", env=env))

    def run(self, deployment):
        self.execute(run := self.start(deployment))
        self.server.ended(run)

    def rows(self):
        """Every row that the release's tables and views hold, in the release's columns."""
        return {
            name: sorted(query(self.database, f"SELECT ROW({columns})::text FROM {name}"))
            for name, columns in self.relations
        }

    def stored(self):
        kinds = ("deployments", "block_documents", "automations")
        found = {kind: self.server.named(kind) for kind in kinds}
        return found | {"limit": self.server.get("/v2/concurrency_limits/sellerflow-feeds-eu").json()}

    def printed(self, command):
        """The fields of each command's JSON, the state of the feeds, and the doctor's checks."""
        feeds = json.loads(self.do(command, "feeds", "status", "--json"))
        doctor = json.loads(command("doctor", "--json").stdout)
        documents = {
            "feeds status": feeds,
            "status": json.loads(self.do(command, "status", "--json", status=1)),
            "doctor": {
                "ok": doctor["ok"],
                "checks": [{"result": each["result"]} for each in doctor["checks"]],
            },
        }
        fields = {field for name, each in documents.items() for field in json_fields(each, f"json {name} ")}
        return fields, feeds["accounts"][0], doctor["checks"]

    def run_the_release(self):
        old = self.old
        self.do(old, "deploy")
        self.server.post("/work_pools/sellerflow/queues", json={"name": "by-hand"})
        self.server.edit_block("sellerflow", feeds__stock_buffer=2)
        self._edit_schedule("feeds-send", active=False)
        self._edit_schedule("nightly", schedule={"cron": "30 4 * * *", "timezone": self.zone})
        silence = self.server.named("automations")["sellerflow: feeds-send is silent"]
        self.server.patch(f"/automations/{silence['id']}", json={"enabled": False})

        self.enqueue(old, "price", prices([*ACCEPTED, "REJECTED"], 21) + prices(["HELD"], 200))
        self.write("inventory", stock([*ACCEPTED, "SOLD-OUT"], 11))
        self.do(old, "feeds", "send", "--record", "inventory")

        ads = self.amazon.ads
        ads.queue_time = lambda report: (
            None if (report.marketplace, report.product) == ("FR", "SP") else timedelta()
        )
        self.do(old, "nightly", status=1)
        self.queued_reports = [report for report in ads.reports.values() if not report.ready_at]

        self.enqueue(old, "price", prices(IN_FLIGHT, 22) + prices(IN_FLIGHT, 22, "FR"))
        self.write("inventory", stock(IN_FLIGHT, 12))
        self._kill_a_sender_at_its_third_feed()

        self.enqueue(old, "price", prices([*PENDING, IN_FLIGHT[0]], 23))
        self.enqueue(old, "inventory", stock(["SOLD-OUT"], 0))
        listing = {
            "sku": PENDING[0],
            "marketplace": "DE",
            "operation": "PARTIAL_UPDATE",
            "product_type": "RUG",
        }
        self.enqueue(old, "listing", [listing | {"attributes": {"item_name": [{"value": TITLE}]}}])

        query(self.database, _THEIRS)
        self.relations = query(self.database, _RELATIONS)
        self.rows_before, self.stored_before = self.rows(), self.stored()
        self.fields_before, self.feeds_before, _ = self.printed(old)
        self.alerts_before, self.reports_before = len(self.webhook.titles), set(ads.reports)

    def _edit_schedule(self, name, **changes):
        deployment = self.server.named("deployments")[name]
        [schedule] = deployment["schedules"]
        self.server.patch(f"/deployments/{deployment['id']}/schedules/{schedule['id']}", json=changes)

    def _kill_a_sender_at_its_third_feed(self):
        """Amazon takes all three, and the release never learns the id of the last."""
        self.feeds.queue_time, before = timedelta(hours=1), self.amazon.count("create_feed")

        def kill(operation, _account):
            if operation == "create_feed" and self.amazon.count("create_feed") == before + 2:
                sender.kill()

        with self.old.start("feeds", "send", "--record", "inventory") as sender:
            self.amazon.faults.on_call = kill
            output = sender.communicate()
        self.amazon.faults.on_call, self.feeds.queue_time = None, timedelta(0)
        assert sender.returncode < 0, output
        wait_until(lambda: self.amazon.count("create_feed") == before + 3)
        self.queued_feeds = [feed for feed in self.feeds.all() if feed.status == "IN_QUEUE"]

    def upgrade_the_worker(self, whole_worker):
        """It runs the deployments and reads the blocks as the release stored them."""
        self.upgraded_at, polls = datetime.now(UTC), self.amazon.count("get_feed")
        self.write("inventory", stock(ACCEPTED, 13) + stock(PENDING[:1], 15))
        run = self.start("feeds-inventory")
        if whole_worker:
            worker = Worker(TODAY.python, self.api_url, self.folder / "worker", "by-hand")
            self.stack.callback(worker.kill)
        else:
            self.execute(run)
        wait_until(
            lambda: self.amazon.count("get_feed") > polls or self.server.run(run)["state_type"] in ENDED,
            pause=0.5,
        )
        for feed in self.queued_feeds:
            feed.queue_time = timedelta(0)
        self.server.ended(run)
        if whole_worker:
            worker.kill()
        self.rows_migrated = self.rows()

        self.amazon.ads.queue_time = timedelta(0)
        for report in self.queued_reports:
            report.ready_at = datetime.now(UTC)
        self.run("nightly")
        self.sent_before_deploy = self.sent()

    def deploy_and_carry_on(self):
        new = self.new
        self.do(new, "deploy")
        self.stored_after = self.stored()
        self.do(new, "feeds", "release")
        repeated = prices([*ACCEPTED[1:], "REJECTED"], 21) + prices(IN_FLIGHT, 22, "FR")
        self.enqueue(new, "price", repeated + prices(ACCEPTED[:1], 24) + prices(["HELD"], 300, "FR"))
        self.write("inventory", stock(ACCEPTED, 13) + stock(PENDING[:1], 16))
        self.run("feeds-inventory")
        self.run("freshness")
        self.fields_after, self.feeds_after, self.checks = self.printed(new)

    def sent(self):
        """Every value that Amazon took, as often as it came."""
        return Counter(
            (write.sku, "stock" if field == "quantity" else write.marketplace, _plain(field, value))
            for write in (*self.catalogue.history, *self.catalogue.ignored)
            for field, value in write.values.items()
            if write.channel != "seller" and field in ("price", "quantity", "item_name")
        )


@contextmanager
def upgraded(folder, postgres, api_url, release, *, whole_worker=False, damage=None):
    """`damage` is SQL that stands for a bad migration."""
    with ExitStack() as stack:
        site = Site(stack, folder, postgres, api_url, release)
        site.set_up()
        site.run_the_release()
        if damage:
            query(site.database, damage)
        site.upgrade_the_worker(whole_worker)
        site.deploy_and_carry_on()
        yield site

"""A seller's whole setup on the simulated clock, with nights that run the `sellerflow` package directly."""

import asyncio
from contextlib import ExitStack, suppress
from datetime import timedelta

import pytest

from sellerflow.errors import SellerflowError, Transient
from sellerflow.health.verdict import State
from sellerflow.ingest.pulls import Outcome, Plan
from sellerflow.jobs.check import check_health
from sellerflow.jobs.planner import Planner
from sellerflow.runtime import open_runtime
from sellerflow.sandbox import Sandbox
from sellerflow.settings import parse_settings
from sellerflow.sources.ads.reports import REPORTS
from tests.support.services import query


def merged(base, changes):
    both = {
        key: merged(base[key], value) for key, value in changes.items() if isinstance(base.get(key), dict)
    }
    return base | changes | both


class Shop:
    def __init__(self, amazon, clock, database, values, apis=("ads",)):
        self.amazon = amazon
        self.clock = clock
        self.database = database
        accounts = amazon.settings(ads="ads" in apis, sp_api="sp_api" in apis)
        self.values = merged({"database_url": database, **accounts}, values)

    @property
    def settings(self):
        return parse_settings(self.values)

    def configure(self, **changes):
        self.values = merged(self.values, changes)

    def runtime(self):
        return open_runtime(self.settings, self.clock)

    def query(self, statement, *values):
        return query(self.database, statement, *values)

    async def night(self, on_response=None):
        """What the nightly flow does before it judges. Returns every outcome. `on_response` is an httpx hook."""
        async with self.runtime() as runtime:
            if on_response:
                runtime.http.event_hooks["response"].append(on_response)
            planner = Planner(runtime)
            outcomes = await self.fan_out(Plan(planner.discoveries()))
            outcomes += await self.fan_out(await planner.night())
            return outcomes + await self.fan_out(await planner.backfill())

    async def backfill(self, window=None):
        async with self.runtime() as runtime:
            planner = Planner(runtime)
            outcomes = await self.fan_out(Plan(planner.discoveries()))
            plan = await (planner.reread(window) if window else planner.backfill())
            self.notes = plan.notes
            return outcomes + await self.fan_out(plan)

    async def health(self):
        async with self.runtime() as runtime:
            return await check_health(runtime)

    async def stale(self):
        """The stale verdicts, by name."""
        return {verdict.name: verdict for verdict in (await self.health()).with_state(State.STALE)}

    def skip_to(self, hour, days=1):
        """Move the clock to an hour of a later UTC day."""
        today = self.clock.now().replace(hour=hour, minute=0, second=0, microsecond=0)
        self.clock.advance_to(today + timedelta(days=days))

    def stored(self, report="campaigns"):
        """A report's figures by marketplace, product and day, in the shape of the sandbox's totals."""
        kind = REPORTS[report]
        sums = ", ".join(
            f"sum({name if name in kind.metrics else 0}) AS {name}" for name in REPORTS["campaigns"].metrics
        )
        rows = self.query(
            f"SELECT marketplace, ad_product, date, {sums} FROM raw.{kind.table} GROUP BY 1, 2, 3"
        )
        return {tuple(row[:3]): tuple(row[3:]) for row in rows}

    def truth(self, start, end, **options):
        """The sandbox's totals, without the products that the settings skip."""
        skipped = {
            rule for account in self.settings.accounts.values() if account.ads for rule in account.ads.skip
        }
        totals = self.amazon.ads.totals(start, end, **options)
        return {key: tuple(figures) for key, figures in totals.items() if key[1] not in skipped}

    async def fan_out(self, plan):
        pulls = asyncio.gather(*map(self._attempts, plan.pulls))
        outcomes, _ = await asyncio.gather(
            pulls, asyncio.gather(*map(self._request_ahead, plan.early_requests))
        )
        return list(outcomes)

    async def _request_ahead(self, send):
        with suppress(SellerflowError):
            await send()

    async def _attempts(self, pull):
        for retries_left in range(pull.policy.retries, -1, -1):
            try:
                return Outcome(pull.name, await pull.run())
            except SellerflowError as error:
                if not (retries_left and isinstance(error, Transient)):
                    return Outcome(pull.name, error=error)
            await self.clock.sleep(pull.policy.retry_delay)
        raise AssertionError("the last attempt returns")


def failures(outcomes):
    return [outcome for outcome in outcomes if outcome.error]


@pytest.fixture
def open_shop(clock, database):
    """Opens a shop. It is small unless asked otherwise, and polls seldom, to keep simulations quick."""
    with ExitStack() as stack:

        def open_(accounts=None, sandbox=None, apis=("ads",), **values):
            accounts = accounts or {"eu": ["DE"]}
            amazon = stack.enter_context(Sandbox(now=clock.now, accounts=accounts, **(sandbox or {})))
            # Restating ends within the nightly re-read, so stored days can be compared with today's truth.
            amazon.ads.restated_days = 7
            quick = {"ads": {"poll_interval": "5m", "lookback_days": 7, "history_days": 7}}
            quick["settlements"] = {"history_days": 7}
            return Shop(amazon, clock, database, merged(quick, values), apis)

        yield open_


@pytest.fixture
def shop(open_shop):
    return open_shop()

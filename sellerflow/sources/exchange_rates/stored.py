"""What the stored rates say: whether they are recent, which currencies they lack, and their part of the page."""

from collections.abc import Collection
from datetime import UTC, date, datetime, timedelta
from functools import partial

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.core.summary import Grid, Summary
from sellerflow.health.verdict import State, Verdict
from sellerflow.pictures.drawing import Section
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.warehouse.coverage import Coverage
from sellerflow.warehouse.statements import statements

NAME = "exchange_rates"
ENDPOINT_FIX = "Check any proxy, and exchange_rates.endpoint"
MAX_CARRY = timedelta(days=7)
"""The bank's longest break, at Easter or Christmas, leaves five days between two rates."""

_SQL = statements(__file__)


def judge_publication(
    settings: Settings, day: date, currencies: Collection[str], read_at: datetime
) -> list[Verdict]:
    """What is wrong with the newest publication that a pull found. `doctor` judges a download in the same way."""
    target, foreign = settings.reporting_currency, _foreign_currencies(settings)
    verdict = partial(Verdict, kind=NAME, state=State.STALE)
    problems = []
    if read_at.astimezone(UTC).date() - day >= MAX_CARRY:
        problems.append(
            verdict(
                subject="newest rate",
                reason=f"the newest rate in the ECB's file is of {day}, so money after {day + MAX_CARRY} has none",
                fix=f"{ENDPOINT_FIX}.",
            )
        )
    if foreign and target not in currencies:
        problems.append(
            verdict(
                subject="reporting currency",
                reason=f"the ECB has no rate for {target}, so no other currency can be converted to it",
                fix=f"Set reporting_currency to one of {', '.join(sorted(currencies))}.",
            )
        )
    elif missing := ", ".join(code for code in foreign if code not in currencies):
        problems.append(
            verdict(
                subject="missing rates",
                state=State.NOTICE,
                reason=f"the ECB has no rate for {missing}, so totals in {target} leave that money out",
                fix="Read those stores' figures in their own currency.",
                dedup_key=missing,
            )
        )
    return problems


async def judge_rates(runtime: Runtime, _: Verdict, coverage: Coverage) -> list[Verdict]:
    """The age of the rates is measured at the last good pull, so that an outage is reported only once."""
    if not coverage.last_good_at or not (newest := await runtime.warehouse.fetch_one(_SQL["newest"])):
        return []
    return judge_publication(runtime.settings, newest.day, newest.currencies, coverage.last_good_at)


async def rate_sections(runtime: Runtime, now: datetime) -> list[Section]:
    if not (target := runtime.settings.reporting_currency):
        return []
    today = now.astimezone(UTC).date()
    found = await runtime.warehouse.fetch(
        _SQL["rates_on"], currencies=_foreign_currencies(runtime.settings), target=target, day=today
    )
    rows = tuple(
        (row.currency, f"{row.rate:.6f}", str(row.rate_date)) if row.rate else (row.currency, "no rate", "")
        for row in found
    )
    if not rows:
        return [Section(NAME, "Today's rates", f"Every store sells in {target}.")]
    grid = Grid("Rates", ("Currency", f"One unit in {target}", "Published on"), rows)
    about = "The European Central Bank's reference rates. A day without its own uses the last one before it."
    return [Section(NAME, "Today's rates", about, summary=Summary("Today's rates", (grid,)))]


def _foreign_currencies(settings: Settings) -> list[str]:
    codes = (code for account in settings.accounts.values() for code in account.marketplaces)
    return sorted({MARKETPLACES[code].currency for code in codes} - {settings.reporting_currency})

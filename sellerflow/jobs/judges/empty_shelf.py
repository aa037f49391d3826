"""The warning that ads spend on SKUs that have no stock, or will soon have none. Each account gets one verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from sellerflow.core.money import format_money
from sellerflow.core.text import counted, name_some, quote
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.settings import Account, Settings
from sellerflow.warehouse.statements import statements

KIND = "stock"
_SQL = statements(__file__)
_STILL_SPENDING = timedelta(days=3)
"""Ads count as running if they spent this recently, so that pausing them ends the warning."""
_FORGET_AFTER = timedelta(days=7)
_MAX_NAMED = 4


async def judge_shelves(runtime: Runtime, now: datetime, *, record: bool) -> list[Verdict]:
    """With `record`, it notes which shortages are new or over, so that each is alerted once."""
    verdicts = []
    for name, account in _advertisers(runtime.settings):
        blank = Verdict(kind=KIND, account=name, subject="advertised SKUs", state=State.NOTICE)
        if not await runtime.warehouse.fetch(_SQL["has_stock"], account=name):
            continue
        if "products" not in runtime.settings.ads.reports:
            reason = (
                "ads on SKUs without stock cannot be found, because the ads report products is not pulled"
            )
            fix = 'Add "products" to ads.reports, or set stock_cover.warn = false.'
            verdicts.append(replace(blank, reason=reason, fix=fix))
            continue
        rows = await _read_short(runtime, name, account, now)
        if record:
            await _record(runtime, name, rows, now)
        if rows:
            newest = await runtime.warehouse.fetch(_SQL["newest"], account=name)
            verdicts.append(_warning(blank, rows, newest, runtime.settings.stock_cover.warn_days))
    return verdicts


async def _record(runtime: Runtime, name: str, rows: Sequence[Any], now: datetime) -> None:
    values = {"account": name, "now": now, "forget_before": now - _FORGET_AFTER}
    pools, skus, stocks = ([getattr(row, key) for row in rows] for key in ("pool", "sku", "stock"))
    await runtime.warehouse.execute(_SQL["record_short"], pools=pools, skus=skus, stocks=stocks, **values)
    if skus := (await runtime.warehouse.fetch_one(_SQL["no_longer_short"], **values)).skus:
        await runtime.warehouse.execute(_SQL["record_restocked"], skus=skus, **values)


def _advertisers(settings: Settings) -> Iterator[tuple[str, Account]]:
    return (
        (name, each) for name, each in settings.accounts.items() if each.ads and settings.stock_cover.warn
    )


async def _read_short(runtime: Runtime, name: str, account: Account, now: datetime) -> list[Any]:
    """The advertised SKUs that are short: those without stock first, and then by spend."""
    limits = runtime.settings.stock_cover
    values = {"account": name, "spent_since": (now - _STILL_SPENDING).astimezone(UTC).date()}
    if not (skus := (await runtime.warehouse.fetch_one(_SQL["advertised"], **values)).skus):
        return []
    rows = await runtime.warehouse.fetch(
        _SQL["short"],
        **values,
        skus=skus,
        days=limits.warn_days,
        read_since=now - limits.max_age,
        pulls_fba=account.pulls("fba_stock"),
    )
    # Amounts in different currencies cannot be compared, so clicks stand in for them.
    comparable = len({row.currency for row in rows}) == 1 and rows[0].currency
    return sorted(rows, key=lambda row: (row.stock > 0, -(row.ad_cost if comparable else row.ad_clicks)))


def _warning(blank: Verdict, rows: Sequence[Any], newest: Sequence[Any], days: int) -> Verdict:
    """`newest` are the recorded shortages that began last."""
    empty = sum(row.stock <= 0 for row in rows)
    counts = [
        f"{counted(count, 'SKU')} {state}"
        for count, state in (
            (empty, "with no stock"),
            (len(rows) - empty, f"with stock for {counted(days, 'day')} or less"),
        )
        if count
    ]
    by_pool = ", counting a SKU once for each pool" if len({row.sku for row in rows}) < len(rows) else ""
    listed = name_some([_describe(row) for row in rows[:_MAX_NAMED]], _MAX_NAMED, len(rows))
    # A new shortage with little spend would otherwise not be named in the message that it causes.
    newest_keys = {(each.pool, each.sku) for each in newest}
    new = [quote(row.sku) for row in rows if (row.pool, row.sku) in newest_keys]
    latest = f" Newest: {name_some(new, _MAX_NAMED)}." if 0 < len(new) < len(rows) else ""
    return replace(
        blank,
        reason=f"ads spend on {' and '.join(counts)}{by_pool}. Last week's cost: {listed}",
        fix=f"Restock them or pause their ads. analytics.stock_cover lists them all.{latest}",
        dedup_key=f"short since {newest[0].began_at.astimezone(UTC).isoformat()}" if newest else "",
    )


def _describe(row: Any) -> str:
    costs = {row.currency: row.ad_cost} if row.currency else row.ad_cost_by_currency
    cost = " + ".join(f"{format_money(Decimal(str(amount)), code)} {code}" for code, amount in costs.items())
    parts = [
        row.pool if row.fba_stock_at else "",
        "none left" if row.stock <= 0 else f"{row.days_of_cover} days left",
        f"{row.fba_inbound:,} inbound" if row.fba_inbound else "",
    ]
    return f"{quote(row.sku)} {cost} ({', '.join(filter(None, parts))})"

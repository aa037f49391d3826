"""Store costs beside the earlier ones, and give a date to each that has none."""

from dataclasses import dataclass
from datetime import date
from typing import Any

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.core.text import counted, name_some, quote
from sellerflow.files.cells import quote_cell
from sellerflow.runtime import Runtime
from sellerflow.sources.costs.reading import Costs
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.statements import statements

ALL_THE_PAST = date(1970, 1, 1)

_SQL = statements(__file__)
_MAX_EXAMPLES = 20
_MAX_NAMED = 10
_WARNINGS = {
    "overtaken": "The cost without a date was not stored, because a dated one follows it, for {skus}: {names}. "
    f"Give it a valid_from: today, or {ALL_THE_PAST} to correct a first cost.",
    "outranked": "An account's own cost wins over this one, for {skus}: {names}. To change it, use --account.",
    "unconverted": "No exchange rate is stored for {names}, so such a cost counts only in a store that sells in its "
    "currency. Check the code, set reporting_currency and run `sellerflow nightly`.",
}
"""By the statement that finds what each is about."""


@dataclass(frozen=True)
class Stored:
    added: int
    changed: int
    removed: int
    unchanged: int
    examples: list[Any]
    """Some of the costs that were added, changed or removed, with what held before."""
    notes: list[str]


def stores_of(runtime: Runtime, account: str) -> list[tuple[str, str]]:
    """Each account and marketplace that a cost for `account` can reach. An empty one stands for every account."""
    settings = runtime.settings
    names = [account] if account else settings.accounts
    return [(name, code) for name in names for code in settings.account(name).marketplaces]


async def store_costs(runtime: Runtime, session: Session, account: str, costs: Costs) -> Stored:
    """An empty `account` stands for every account."""
    now, stores = runtime.clock.now(), stores_of(runtime, account)
    values = {
        "account": account,
        "today": runtime.settings.local_day(now),
        "past": ALL_THE_PAST,
        "stores": [f"{name} {code}" for name, code in stores],
        "store_currencies": [MARKETPLACES[code].currency for _, code in stores],
    }
    await session.execute(_SQL["create"])
    async with session.connection.cursor().copy(_SQL["copy"]) as copy:
        for cost in costs.rows:
            await copy.write_row(cost)
    await session.execute(_SQL["analyze"])
    await lock_transaction(session, "sellerflow costs")
    for step in ("remove", "date_the_undated", "remember_undated", "find_changes"):
        await session.execute(_SQL[step], **values)
    await session.execute(_SQL["store"], **values, origin=quote(costs.origin), now=now)
    counts = await session.fetch_one(_SQL["count"])
    notes = list(costs.notes)
    for step, text in _WARNINGS.items():
        if rows := await session.fetch(_SQL[step], **values, limit=_MAX_NAMED):
            names = name_some([quote_cell(row.name) for row in rows], _MAX_NAMED, rows[0].total)
            notes.append(text.format(names=names, skus=counted(rows[0].total, "SKU")))
    examples = await session.fetch(_SQL["examples"], limit=_MAX_EXAMPLES)
    return Stored(**counts._asdict(), examples=examples, notes=notes)


async def has_costs(session: Session, account: str) -> bool:
    return bool(await session.fetch(_SQL["has_costs"], account=account))

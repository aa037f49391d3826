"""Check the account, kind, marketplace and SKUs that an operator typed, and select the rows that match."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from psycopg.sql import SQL, Composed

from sellerflow.core.marketplaces import country_code
from sellerflow.errors import BadInput
from sellerflow.feeds.model.accounts import require_feed_accounts
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class Selection:
    account: str
    kind: Kind | None
    marketplace: str | None
    skus: list[str] | None

    async def fetch(self, session: Session | Warehouse, *parts: SQL, **values: object) -> list[Any]:
        """Run a statement, given in parts, in which `selected` is the rows of `feed_items` that match."""
        return await session.fetch(Composed([_SQL["selected"], *parts]), **asdict(self), **values)

    def require_all(self, matched: Sequence[str], what: str) -> None:
        """Refuse if a SKU that the operator named has nothing to act on."""
        if missed := [sku for sku in self.skus or () if sku not in matched]:
            raise BadInput(f"{name_skus(missed)}: nothing that matches is {what}, so nothing was changed")

    async def require_unchanged(self, session: Session, last_load: int | None) -> None:
        """Refuse if a snapshot came while the operator read the proposal. It would be undone or dropped unseen."""
        if (await self.fetch(session, _SQL["last_load"]))[0].id != last_load:
            raise BadInput(
                "a snapshot changed these SKUs meanwhile, so nothing was done. Run this again to see it"
            )


async def select(
    runtime: Runtime,
    account: str | None,
    kind: Kind | None = None,
    marketplace: str | None = None,
    skus: Sequence[str] = (),
) -> list[Selection]:
    """A selection for each account. An empty account, marketplace or list of SKUs means all of them."""
    accounts = require_feed_accounts(runtime.settings, (account or "").strip())
    code = country_code(typed) if (typed := (marketplace or "").strip()) else None
    if code and not any(code in runtime.settings.accounts[name].marketplaces for name in accounts):
        raise BadInput(f"{typed!r} is not a marketplace of {' or '.join(accounts)}")
    if code and kind == "inventory":
        raise BadInput("an account's marketplaces share their stock. Leave the marketplace out")
    names = list(dict.fromkeys(sku.strip() for sku in skus))
    if not all(name and name.isprintable() for name in names):
        raise BadInput("one of the SKUs is empty, or holds a line break or the like")
    if names and (unknown := await runtime.warehouse.fetch(_SQL["unknown"], accounts=accounts, skus=names)):
        other_case = [row.other_case for row in unknown if row.other_case]
        raise BadInput(
            f"nothing is recorded for {name_skus([row.sku for row in unknown])} in {' or '.join(accounts)}"
            + (f". Did you mean {name_skus(other_case)}?" if other_case else "")
        )
    return [Selection(name, kind, code, names or None) for name in accounts]


async def select_in_account(runtime: Runtime, account: str, *filters: Any) -> Selection:
    if not account.strip():
        raise BadInput(f"name the account: {' or '.join(require_feed_accounts(runtime.settings))}")
    return (await select(runtime, account, *filters))[0]

"""Which rows an operator means."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from sellerflow.core.marketplaces import country_code
from sellerflow.errors import BadInput
from sellerflow.feeds.model.accounts import require_feed_accounts
from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.outcome import name_skus
from sellerflow.runtime import Runtime
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class Selection:
    accounts: list[str]
    kind: Kind | None
    marketplace: str | None
    skus: list[str] | None

    @classmethod
    async def of(
        cls,
        runtime: Runtime,
        account: str | None,
        kind: Kind | None = None,
        marketplace: str | None = None,
        skus: Sequence[str] = (),
    ) -> Self:
        """Check what was typed. An empty account or marketplace means all of them, and so do no SKUs."""
        settings = runtime.settings
        accounts = require_feed_accounts(settings, (account or "").strip())
        code = country_code(typed) if (typed := (marketplace or "").strip()) else None
        if code and not any(code in settings.accounts[name].marketplaces for name in accounts):
            raise BadInput(f"{typed!r} is not a marketplace of {' or '.join(accounts)}")
        if code and kind == "inventory":
            raise BadInput("an account's marketplaces share their stock. Leave the marketplace out")
        names = list(dict.fromkeys(sku.strip() for sku in skus))
        if not all(name and name.isprintable() for name in names):
            raise BadInput("one of the SKUs is empty, or holds a line break or the like")
        if names and (
            unknown := await runtime.warehouse.fetch(_SQL["unknown"], accounts=accounts, skus=names)
        ):
            other_case = [row.other_case for row in unknown if row.other_case]
            raise BadInput(
                f"nothing is recorded for {name_skus([row.sku for row in unknown])} in {' or '.join(accounts)}"
                + (f". Did you mean {name_skus(other_case)}?" if other_case else "")
            )
        return cls(accounts, kind, code, names or None)

    @classmethod
    async def of_one_account(cls, runtime: Runtime, account: str, *filters: Any) -> Self:
        if not account.strip():
            raise BadInput(f"name the account: {' or '.join(require_feed_accounts(runtime.settings))}")
        return await cls.of(runtime, account, *filters)

    def values(self, account: str) -> dict[str, Any]:
        """The parameters of a statement that begins with `SELECTED`."""
        return {"account": account, "kind": self.kind, "marketplace": self.marketplace, "skus": self.skus}

    def require_all(self, matched: Sequence[str], what: str) -> None:
        """Refuse if a SKU that was named has nothing to act on."""
        if missed := [sku for sku in self.skus or () if sku not in matched]:
            raise BadInput(f"{name_skus(missed)}: nothing that matches is {what}, so nothing was changed")


SELECTED = _SQL["selected"]
"""Opens a statement with `selected`, the rows of `feed_items` that match."""

"""The tables that hold an account's name: `sources`, and every table of ours with a column `account`."""

from collections.abc import Sequence
from dataclasses import dataclass

from psycopg.sql import SQL, Composable, Composed, Identifier, Literal

from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.migrate import our_relations
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class AccountTable:
    schema: str
    name: str
    key: Sequence[str]
    """The columns of its primary key."""
    column: str = "account"
    row_filter: str = "true"
    """An SQL condition on `{row}` that selects the rows in which the column is an account's name."""

    @property
    def is_keyed_by_name(self) -> bool:
        """Whether a second name would fill it again. Rows that are keyed by Amazon's ids would only be relabelled."""
        in_key = self.column in self.key and len(self.key) > 1 and self.name != "account_settings"
        return in_key or self.name.startswith("feed_") or self is SOURCES

    def fill(self, statement: SQL, **parts: Composable) -> Composed:
        """Format a statement with this `{table}` and `{column}`, and any other parts."""
        table, column = Identifier(self.schema, self.name), Identifier(self.column)
        return statement.format(table=table, column=column, **parts)

    def belongs_to(self, row: str, *names: str) -> Composable:
        """The condition that a row belongs to one of these accounts."""
        condition = SQL(f"{{row}}.{{column}} IN ({{names}}) AND {self.row_filter}")
        return self.fill(condition, row=SQL(row), names=SQL(", ").join(map(Literal, names)))


# An owner of digits alone is one of Amazon's ids, unless the product is a seller's key, such as `eu A1B2`.
SOURCES = AccountTable(
    "sellerflow", "sources", ["id"], "owner", r"({row}.owner ~ '\D' OR {row}.product ~ ' ')"
)


async def account_tables(session: Session) -> list[AccountTable]:
    ours = [relation.oid for relation in await our_relations(session)]
    return [SOURCES, *(AccountTable(*row) for row in await session.fetch(_SQL["account_tables"], ours=ours))]


async def has_rows(session: Session, account: str, *, keyed_by_name: bool = False) -> bool:
    for table in await account_tables(session):
        statement = table.fill(_SQL["has_rows"], condition=table.belongs_to("t", account))
        if (table.is_keyed_by_name or not keyed_by_name) and await session.fetch(statement):
            return True
    return False

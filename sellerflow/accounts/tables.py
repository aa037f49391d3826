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

    def fill(self, statement: SQL, **parts: Composable) -> Composed:
        """Format a statement with this `{table}` and `{column}`, and any other parts."""
        table, column = Identifier(self.schema, self.name), Identifier(self.column)
        return statement.format(table=table, column=column, **parts)

    def belongs_to(self, row: str, *names: str) -> Composable:
        """The condition that a row belongs to one of these accounts."""
        condition = SQL(f"{{row}}.{{column}} IN ({{names}}) AND {self.row_filter}")
        return self.fill(condition, row=SQL(row), names=SQL(", ").join(map(Literal, names)))


_SOURCES = AccountTable("sellerflow", "sources", ["id"], "owner", "{row}.kind <> 'ads'")


async def account_tables(session: Session) -> list[AccountTable]:
    ours = [relation.oid for relation in await our_relations(session)]
    return [_SOURCES, *(AccountTable(*row) for row in await session.fetch(_SQL["account_tables"], ours=ours))]


async def has_rows(session: Session, account: str, prefixes: tuple[str, ...] = ("",)) -> bool:
    """Whether the account has a row in any table whose name begins with one of `prefixes`."""
    for table in await account_tables(session):
        statement = table.fill(_SQL["has_rows"], condition=table.belongs_to("t", account))
        if table.name.startswith(prefixes) and await session.fetch(statement):
            return True
    return False

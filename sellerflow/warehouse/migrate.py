"""Bring the database up to date: the numbered files in `migrations/`, each applied once, under a lock."""

import re
from dataclasses import dataclass
from pathlib import Path

from psycopg.sql import SQL

from sellerflow.errors import WarehouseError
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_OLDEST_POSTGRES = 15
_USER_RELATION = re.compile(r"^CREATE (TABLE|VIEW) ((?:raw|analytics)\.\w+)", re.MULTILINE)


@dataclass(frozen=True)
class Migration:
    name: str
    script: str


def migrations() -> list[Migration]:
    files = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
    return [Migration(file.stem, file.read_text(encoding="utf-8")) for file in files]


async def migrate(warehouse: Warehouse) -> None:
    """Apply what is missing, all of it or none. A database that is up to date is only read."""
    async with warehouse.transaction() as session:
        major = session.connection.info.server_version // 10000
        if major < _OLDEST_POSTGRES:
            raise WarehouseError(f"the database is Postgres {major}; sellerflow needs 15 or newer")
        await lock_transaction(session, "sellerflow migrations")
        applied = await _applied(session)
        known = migrations()
        if newer := sorted(applied - {migration.name for migration in known}):
            raise WarehouseError(
                f"a newer sellerflow has migrated this database ({newer[-1]}). Upgrade this installation"
            )
        await _refuse_foreign_relations(session, known, applied)
        if not applied:
            await session.execute(_SQL["create_ledger"])
        for migration in known:
            if migration.name not in applied:
                await session.execute(SQL(migration.script))
                await session.execute(_SQL["record"], name=migration.name)


async def _applied(session: Session) -> set[str]:
    if not (await session.fetch_one(_SQL["has_ledger"])).present:
        return set()
    return {row.name for row in await session.fetch(_SQL["applied"])}


async def _refuse_foreign_relations(session: Session, known: list[Migration], applied: set[str]) -> None:
    """Stop at a table or view in `raw` or `analytics` that has one of our names and is not ours."""
    present = {row.name: row.marked for row in await session.fetch(_SQL["user_relations"])}
    for migration in known:
        for kind, name in _USER_RELATION.findall(migration.script):
            if name not in present:
                continue
            if migration.name not in applied or (kind == "TABLE" and not present[name]):
                raise WarehouseError(
                    f"{name} already exists and is not sellerflow's, so nothing was changed. Move it aside "
                    f"(ALTER TABLE {name} RENAME TO {name.partition('.')[2]}_old), "
                    "or point database_url at another database"
                )

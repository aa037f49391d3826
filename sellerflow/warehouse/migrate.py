"""Bring the database up to date: the numbered files in `migrations/`, each applied once, under a lock."""

import os
import pwd
import re
import socket
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from psycopg.sql import SQL

from sellerflow.errors import WarehouseError
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.driver_errors import driver_errors
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.programs import MIN_POSTGRES
from sellerflow.warehouse.statements import statements
from sellerflow.warehouse.taken_names import fallback_name

_SQL = statements(__file__)
_MAX_MIGRATION_TIME = timedelta(hours=12)
_RELATION = re.compile(
    r"^CREATE (?:OR REPLACE )?(TABLE|VIEW) ((?:raw|analytics|sellerflow)\.\w+)", re.MULTILINE
)
_FIRST_UPGRADE = "0007"
"""Earlier migrations run only on a database that sellerflow has never used."""
_SIGNATURE = "version "
"""Starts the row of `sellerflow.migrations` that says who migrated last. Version 0.1.0 prints it when it refuses."""


class UpgradePending(WarehouseError):
    """The database needs migrating, and the caller did not allow that."""


@dataclass(frozen=True)
class Migration:
    name: str
    script: str

    @cached_property
    def relations(self) -> list[tuple[str, str]]:
        """The kind and name of each table and view that it creates or replaces."""
        return _RELATION.findall(self.script)


@dataclass(frozen=True)
class Upgrade:
    """What migrating would do."""

    is_first: bool
    pending: list[Migration]
    taken_names: frozenset[str]


@cache
def migrations() -> Sequence[Migration]:
    files = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
    return tuple(Migration(file.stem, file.read_text(encoding="utf-8")) for file in files)


async def migrate(
    warehouse: Warehouse, known: Sequence[Migration] | None = None, *, may_upgrade: bool = True
) -> None:
    """Apply what is missing, all of it or none. A database that is up to date is only read.

    Without `may_upgrade`, only a database that sellerflow has never used is changed.
    """
    async with warehouse.transaction() as session:
        await lock_transaction(session, "sellerflow migrations")
        upgrade = await plan_upgrade(session, known or migrations())
        if upgrade.pending and not (may_upgrade or upgrade.is_first):
            raise UpgradePending(
                f"the next command will migrate the database to version {version('sellerflow')}, "
                "and older installations will then stop",
                "Upgrade every worker and every other machine that uses this database first",
            )
        session.taken_names = upgrade.taken_names
        if upgrade.is_first:
            await session.execute(_SQL["create_migrations_table"])
        if upgrade.pending:
            older = await our_relations(session)
            for migration in upgrade.pending:
                await _apply(session, migration)
            await _grant_added(session, {row.oid for row in older})
            await session.execute(_SQL["delete_signature"], prefix=_SIGNATURE)
            await session.execute(_SQL["record"], name=_signature())
    warehouse.taken_names = upgrade.taken_names


async def plan_upgrade(session: Session, known: Sequence[Migration]) -> Upgrade:
    """Work out what to migrate. Raises if this installation cannot use the database."""
    major = session.connection.info.server_version // 10000
    if major < MIN_POSTGRES:
        raise WarehouseError(f"the database is Postgres {major}", f"Use Postgres {MIN_POSTGRES} or newer")
    applied: dict[str, datetime] = {}
    if (await session.fetch_one(_SQL["has_migrations_table"])).present:
        applied = dict(await session.fetch(_SQL["applied"]))
    _refuse_newer(applied, known)
    pending = [migration for migration in known if migration.name not in applied]
    present = {row.name: row for row in await session.fetch(_SQL["relations"])}
    return Upgrade(not applied, pending, _find_taken_names(known, pending, present))


async def our_relations(session: Session) -> list[Any]:
    """The `name`, `oid` and `kind` (`r` or `v`) of each table and view that our migrations have made."""
    made = {"sellerflow.migrations", *(name for each in migrations() for _, name in each.relations)}
    present = {row.name: row for row in await session.fetch(_SQL["relations"])}
    found = (present.get(fallback_name(name)) or present.get(name) for name in sorted(made))
    return [
        row
        for row in found
        if row
        and (row.has_our_key or row.kind == "v" or (row.kind == "r" and row.name.startswith("sellerflow.")))
    ]


async def _apply(session: Session, migration: Migration) -> None:
    connection = session.connection
    usual, connection.limit = connection.limit, _MAX_MIGRATION_TIME
    try:
        with driver_errors(connection):
            await session.execute(SQL(migration.script))
    except WarehouseError as error:
        problem = f"migration {migration.name} failed, and nothing was changed: {error.problem}"
        raise WarehouseError(problem, error.fix) from error
    finally:
        connection.limit = usual
    await session.execute(_SQL["record"], name=migration.name)


async def _grant_added(session: Session, older: Collection[int]) -> None:
    """A role that runs sellerflow without owning its tables must be able to go on after an upgrade."""
    added = [row.oid for row in await our_relations(session) if row.oid not in older]
    for grant in await session.fetch(_SQL["grants"], added=added):
        await session.execute(SQL(grant.statement))


def _signature() -> str:
    user = str(os.geteuid())
    with suppress(KeyError):  # A container's user may have no name.
        user = pwd.getpwuid(os.geteuid()).pw_name
    return (
        f"{_SIGNATURE}{version('sellerflow')}, run by {user} on {socket.gethostname()} "
        f"at {datetime.now(UTC):%Y-%m-%d %H:%M} UTC"
    )


def _refuse_newer(applied: Mapping[str, datetime], known: Sequence[Migration]) -> None:
    unknown = sorted(applied.keys() - {migration.name for migration in known})
    if newer := [name for name in unknown if not name.startswith(_SIGNATURE)]:
        applied_at = applied[newer[-1]]
        signed = (name for name in unknown if name not in newer and applied[name] >= applied_at)
        who = next(signed, f"an unknown version, at {applied_at:%Y-%m-%d %H:%M} UTC")
        raise WarehouseError(
            f"a newer sellerflow has migrated this database ({who}). This is version {version('sellerflow')}, "
            f"which lacks migration {newer[-1]}",
            "Upgrade this installation and every worker to that version, then run `sellerflow deploy` "
            "or start `sellerflow up` again",
        )


def _find_taken_names(
    known: Sequence[Migration], pending: Sequence[Migration], present: Mapping[str, Any]
) -> frozenset[str]:
    """The names in `raw` and `analytics` that our migrations use but that belong to a user's own objects."""
    taken_names, made = set(), set()
    for migration in known:
        is_pending = migration in pending
        for kind, name in migration.relations:
            if name.startswith("sellerflow."):
                continue
            if not is_pending:
                made.add(name)
            if name in made and fallback_name(name) in present:
                taken_names.add(name)
                continue
            if not (found := present.get(name)):
                continue
            # We never write to a view. So a user's object in its place matters only if a migration must replace it.
            is_usable = found.has_our_key if kind == "TABLE" else not is_pending or _is_our_view(found, known)
            if name in made and is_usable:
                continue
            if is_pending and migration.name > _FIRST_UPGRADE:
                taken_names.add(name)
            else:
                raise WarehouseError(
                    f"{name} already exists and is not sellerflow's, so nothing was changed",
                    f"Move it aside (ALTER TABLE {name} RENAME TO {name.partition('.')[2]}_old), "
                    "or point database_url at another database",
                )
    return frozenset(taken_names)


def _is_our_view(found: Any, known: Sequence[Migration]) -> bool:
    """Our views end in a column with our comment. One that a user has recreated or extended does not."""
    if found.kind != "v" or not found.last_comment:
        return False
    literal = "'{}'".format(found.last_comment.replace("'", "''"))
    return any(literal in migration.script for migration in known)

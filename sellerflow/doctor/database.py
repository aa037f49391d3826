"""Prove that the database's role may do all that runs and migrations do. Postgres is asked about each right."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from sellerflow.core.durations import spell_duration
from sellerflow.core.text import name_some
from sellerflow.errors import WarehouseError
from sellerflow.ingest.probes import Finding, Result, ok
from sellerflow.warehouse.connection import MAX_CONNECTIONS, Session
from sellerflow.warehouse.driver_errors import driver_errors
from sellerflow.warehouse.migrate import migrations, our_relations, plan_upgrade
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_CONNECTIONS_PER_RUN = MAX_CONNECTIONS + 2
_SHORTEST_TIMEOUT = timedelta(minutes=5)
_NAMED = 3


async def check_role(session: Session) -> Finding:
    """All that fails, or else all that deserves a warning."""
    role = await session.fetch_one(_SQL["role"])
    if role.read_only:
        fix = "Point database_url at a server that takes writes, or turn off default_transaction_read_only."
        return Finding(Result.FAILED, "it is read-only", fix)
    ours = [row.oid for row in await our_relations(session)]
    missing = await session.fetch(_SQL["missing_rights"], ours=ours)
    others_own = await session.fetch(_SQL["others_own"], ours=ours)
    hiding_rows = [row.name for row in await session.fetch(_SQL["hiding_rows"], ours=ours)]
    to_run = [row for row in missing if not row.to_migrate]
    try:
        with driver_errors():
            pending = bool((await plan_upgrade(session, migrations())).pending)
    except WarehouseError:
        if not to_run:
            raise
        pending = False  # The role may not read the list of migrations.
    when = "a pending migration" if pending else "the next upgrade"
    migrating = [
        *_grants(role.name, [row for row in missing if row.to_migrate], when),
        *_ownership(role.name, others_own, when),
    ]
    failures = [*_grants(role.name, to_run, "a run"), *(migrating if pending else [])]
    if hiding_rows:
        failures.append(
            (
                f"row-level security limits the role in {name_some(hiding_rows, _NAMED)}",
                f"Have an administrator run `ALTER ROLE {role.name} BYPASSRLS`.",
            )
        )
    if problems := failures or [*migrating, *_limits(role)]:
        details, fixes = zip(*problems, strict=True)
        return Finding(Result.FAILED if failures else Result.WARNING, "; ".join(details), " ".join(fixes))
    version = session.connection.info.parameter_status("server_version") or ""
    return ok(f"Postgres {version.partition(' ')[0]}")


def _grants(role: str, missing: Sequence[Any], needer: str) -> Iterator[tuple[str, str]]:
    if missing:
        rights = " and ".join(
            f"{row.privileges} on {row.kind.lower()} {name_some(row.objects, _NAMED)}" for row in missing
        )
        grants = " ".join(
            f"GRANT {row.privileges} ON {row.kind} {', '.join(row.objects)} TO {role};" for row in missing
        )
        yield f"the role {role} lacks {rights}, which {needer} needs", f"Have an administrator run `{grants}`"


def _ownership(role: str, others_own: Sequence[Any], needer: str) -> Iterator[tuple[str, str]]:
    if others_own:
        names = name_some([row.name for row in others_own], _NAMED)
        owners = " and ".join(sorted({row.owner for row in others_own}))
        yield (
            f"the role {role} does not own {names}, which {needer} may have to alter",
            f"Make {role} their owner. Or, after each upgrade, run `sellerflow status` once as {owners}, "
            "and then `sellerflow doctor`.",
        )


def _limits(role: Any) -> Iterator[tuple[str, str]]:
    if role.connection_limit is not None and role.connection_limit < _CONNECTIONS_PER_RUN:
        yield (
            f"the role may open {role.connection_limit} connections, and one run can use {_CONNECTIONS_PER_RUN}",
            "Raise the CONNECTION LIMIT of the role or the database.",
        )
    if timedelta() < role.statement_timeout < _SHORTEST_TIMEOUT:
        yield (
            f"statement_timeout is {spell_duration(role.statement_timeout)}, which a large load can exceed",
            f"Run `ALTER ROLE {role.name} SET statement_timeout = '1h'`.",
        )

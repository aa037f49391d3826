"""Check that the database's role has every right that runs and migrations need, by asking Postgres about each."""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import Any

from sellerflow.core.durations import format_duration
from sellerflow.core.text import name_some
from sellerflow.errors import WarehouseError
from sellerflow.ingest.probes import Finding, Result, ok
from sellerflow.warehouse.connection import MAX_CONNECTIONS, Session
from sellerflow.warehouse.driver_errors import driver_errors
from sellerflow.warehouse.migrate import migrations, our_relations, plan_upgrade
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_CONNECTIONS_PER_RUN = MAX_CONNECTIONS + 3
"""The pool, and one each for the senders' locks, the alerts' lock and the observer."""
_MIN_STATEMENT_TIMEOUT = timedelta(minutes=5)
_MAX_NAMES = 3


async def check_role(session: Session) -> Finding:
    """One finding that lists every failure or, if there is none, every warning. A problem is a detail and its fix."""
    role = await session.fetch_one(_SQL["role"])
    if role.read_only:
        fix = "Point database_url at a server that takes writes, or turn off default_transaction_read_only."
        return Finding(Result.FAILED, "it is read-only", fix)
    ours = [row.oid for row in await our_relations(session)]
    missing = await session.fetch(_SQL["missing_rights"], ours=ours)
    not_owned = await session.fetch(_SQL["not_owned"], ours=ours)
    row_secured = [row.name for row in await session.fetch(_SQL["row_secured"], ours=ours)]
    missing_for_runs = [row for row in missing if not row.for_migrations]
    try:
        with driver_errors():
            pending = bool((await plan_upgrade(session, migrations())).pending)
    except WarehouseError:
        if not missing_for_runs:
            raise
        pending = False  # The role may not read the list of migrations.
    when = "a pending migration" if pending else "the next upgrade"
    migration_problems = [
        *_grant_problems(role.name, [row for row in missing if row.for_migrations], when),
        *_ownership_problems(role.name, not_owned, when),
    ]
    failures = [
        *_grant_problems(role.name, missing_for_runs, "a run"),
        *(migration_problems if pending else []),
    ]
    if row_secured:
        failures.append(
            (
                f"row-level security limits the role in {name_some(row_secured, _MAX_NAMES)}",
                f"Have an administrator run `ALTER ROLE {role.name} BYPASSRLS`.",
            )
        )
    if problems := failures or [*migration_problems, *_limit_problems(role)]:
        details, fixes = zip(*problems, strict=True)
        return Finding(Result.FAILED if failures else Result.WARNING, "; ".join(details), " ".join(fixes))
    version = session.connection.info.parameter_status("server_version") or ""
    return ok(f"Postgres {version.partition(' ')[0]}")


def _grant_problems(role: str, missing: Sequence[Any], needed_by: str) -> Iterator[tuple[str, str]]:
    if missing:
        rights = " and ".join(
            f"{row.privileges} on {row.kind.lower()} {name_some(row.objects, _MAX_NAMES)}" for row in missing
        )
        grants = " ".join(
            f"GRANT {row.privileges} ON {row.kind} {', '.join(row.objects)} TO {role};" for row in missing
        )
        yield (
            f"the role {role} lacks {rights}, which {needed_by} needs",
            f"Have an administrator run `{grants}`",
        )


def _ownership_problems(role: str, not_owned: Sequence[Any], needed_by: str) -> Iterator[tuple[str, str]]:
    if not_owned:
        names = name_some([row.name for row in not_owned], _MAX_NAMES)
        owners = " and ".join(sorted({row.owner for row in not_owned}))
        yield (
            f"the role {role} does not own {names}, which {needed_by} may have to alter",
            f"Make {role} their owner. Or, after each upgrade, run `sellerflow status` once as {owners}, "
            "and then `sellerflow doctor`.",
        )


def _limit_problems(role: Any) -> Iterator[tuple[str, str]]:
    if role.connection_limit is not None and role.connection_limit < _CONNECTIONS_PER_RUN:
        yield (
            f"the role may open {role.connection_limit} connections, and one run can use {_CONNECTIONS_PER_RUN}",
            "Raise the CONNECTION LIMIT of the role or the database.",
        )
    if timedelta() < role.statement_timeout < _MIN_STATEMENT_TIMEOUT:
        yield (
            f"statement_timeout is {format_duration(role.statement_timeout)}, which a large load can exceed",
            f"Run `ALTER ROLE {role.name} SET statement_timeout = '1h'`.",
        )

"""Move an account's rows to a new name, in one transaction. It is safe while other runs are going on."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from psycopg.sql import SQL, Composable, Identifier, Literal

from sellerflow.accounts.names import StoredName, find_wrong_name, read_names
from sellerflow.accounts.tables import SOURCES, AccountTable, account_tables, has_rows
from sellerflow.errors import BadInput
from sellerflow.feeds.store.local_marks import LocalMarks
from sellerflow.health.verdict import Verdict
from sellerflow.jobs.judges.lost_tables import read_workers_settings
from sellerflow.runtime import Runtime
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.locks import lock_transaction
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_VERDICT_TABLES = {"problems": (), "alerts": ("channel", "occasion")}
"""The tables that key a verdict by its name, with the rest of their key."""
_SENDER_GRACE = timedelta(minutes=30)
_WORKERS_ACTIVE_WITHIN = timedelta(hours=2)


@dataclass(frozen=True)
class Rename:
    old: str
    new: str
    listed: str | None
    """Which of the two names is in the user's settings. In the runtime's settings the account is always `new`."""


@dataclass(frozen=True)
class Moved:
    rows: int
    held: int = 0
    """How many unsent changes were held, because later feeds were recorded under the other name."""


async def rows_need_moving(runtime: Runtime, rename: Rename) -> bool:
    """Whether the rows have yet to move.

    Raises:
        BadInput: if the rename is not allowed.
    """
    async with runtime.warehouse.transaction() as session:
        return await _stored_name(runtime, session, rename) is not None


async def has_workers(runtime: Runtime, account: str) -> bool:
    """Whether runs are reading the account from blocks. The freshness check does so every hour."""
    return bool(await read_workers_settings(runtime, account, runtime.clock.now() - _WORKERS_ACTIVE_WITHIN))


async def move_rows(runtime: Runtime, rename: Rename) -> Moved | None:
    """Wait for the account's sender, then move the rows and the local marks. None if the rows had moved already."""
    moved = None
    if await rows_need_moving(runtime, rename):
        tables = await _refuse_later_writes(runtime, rename)
        max_run_time = runtime.settings.feeds.max_wait + _SENDER_GRACE
        async with runtime.warehouse.transaction() as session:
            for lock in ("feed sender", "feed items"):
                for name in sorted((rename.old, rename.new)):
                    await lock_transaction(session, f"sellerflow {lock} {name}", max_run_time)
            await lock_transaction(session, "sellerflow alerts")
            await lock_transaction(session, f"sellerflow account name {rename.old}")
            if stored := await _stored_name(runtime, session, rename):
                now = runtime.clock.now()
                await session.execute(
                    _SQL["record_rename"], old=rename.old, new=rename.new, seller=stored.seller, now=now
                )
                moved = await _move(session, tables, rename, now)
    LocalMarks(runtime.settings.home, rename.old).move_to(rename.new)
    return moved


async def _stored_name(runtime: Runtime, session: Session, rename: Rename) -> StoredName | None:
    """The old name with the seller that it stands for, or None if its rows have moved already."""
    old, new = rename.old, rename.new
    names = await read_names(session)
    source, target = names.get(old, StoredName(old)), names.get(new, StoredName(new))
    listed = runtime.settings.accounts[new].stored_seller_key if rename.listed else None
    if rename.listed == old and listed:
        if (wrong := await find_wrong_name(session, names, old, listed)) and wrong.stored_as != new:
            raise wrong.error
        if source.seller not in (listed, None):
            # The settings are out of date: the name now belongs to another seller, whose rows must not move.
            source = StoredName(old, renamed_to=wrong.stored_as if wrong else None)
        source = replace(source, seller=listed)
    if source.renamed_to == new:
        return None
    if source.renamed_to:
        raise BadInput(f"there is no account {old}: it was renamed to {source.renamed_to}")
    if not (source.seller or await has_rows(session, old)):
        raise BadInput(f"there is no account {old}, in the settings or in the database")
    if rename.listed == new:
        if source.seller not in (listed, None):
            raise BadInput(f"there is an account {new} already, with another region or seller_id than {old}")
        target = replace(target, seller=listed) if target.seller is None else target
    if await has_rows(session, new) and not (source.seller and source.seller == target.seller):
        raise BadInput(
            f"the database has rows of an account {new} already, and nothing shows that it is the same seller as "
            f"{old}. Choose another name, or first move those rows: `sellerflow accounts rename {new} {new}-old`"
        )
    return replace(source, seller=source.seller or listed)


async def _refuse_later_writes(runtime: Runtime, rename: Rename) -> list[AccountTable]:
    """Add triggers that reject writes under the old name. They stop a running night, which is too long to wait for."""
    async with runtime.warehouse.transaction() as session:
        tables = await account_tables(session)
        former = {each.name for each in (await read_names(session)).values() if each.renamed_to}
    for table in tables:
        condition = table.belongs_to("NEW", *sorted(former - {rename.new} | {rename.old}))
        statement = table.fill(_SQL["refuse_writes"], column_name=Literal(table.column), condition=condition)
        # One transaction for each table, because creating a trigger blocks the table's writers until it commits.
        await runtime.warehouse.execute(statement)
    return tables


async def _move(session: Session, tables: Sequence[AccountTable], rename: Rename, now: datetime) -> Moved:
    held = await _merge_duplicates(session, tables, rename, now) if await has_rows(session, rename.new) else 0
    intact = await session.fetch(_SQL["intact"], account=rename.old)
    # All tables are updated in one statement, because foreign keys between them are checked at its end.
    updates = SQL(", ").join(
        table.fill(
            _SQL["move"],
            step=Identifier(f"step_{number}"),
            new=Literal(rename.new),
            condition=table.belongs_to("t", rename.old),
        )
        for number, table in enumerate(tables)
    )
    total = SQL(" + ".join(f"(SELECT count(*) FROM step_{number})" for number in range(len(tables))))
    moved = await session.fetch_one(SQL("WITH {} SELECT {} AS rows").format(updates, total))
    if intact:
        # The sender would take this write for a restore. A real restore that it has yet to notice stays visible.
        await session.execute(_SQL["keep_intact"], account=rename.new)
    await _move_verdicts(session, rename)
    return Moved(moved.rows, held)


async def _merge_duplicates(
    session: Session, tables: Sequence[AccountTable], rename: Rename, now: datetime
) -> int:
    """For a seller who ran under both names: of two rows with one key, keep that of the name with the last feed."""
    names = {"old": rename.old, "new": rename.new}
    last_recorded = await session.fetch_one(_SQL["last_recorded"], **names)
    active = last_recorded.account if last_recorded else rename.old
    (inactive,) = set(names.values()) - {active}
    await session.execute(_SQL["unmark_repeated"], account=inactive)
    for table in tables:
        if table.column in table.key:
            same_key = _equal_columns(column for column in table.key if column != table.column)
            rows = {"inactive": table.belongs_to("a", inactive), "active": table.belongs_to("b", active)}
            await session.execute(table.fill(_SQL["drop_duplicates"], same_key=same_key, **rows))
    owned = {row: SOURCES.belongs_to(row, active, inactive) for row in ("a", "b")}
    await session.execute(_SQL["drop_refused_sources"].format(**owned))
    return await session.execute(_SQL["hold_unsent"], account=inactive, now=now)


async def _move_verdicts(session: Session, rename: Rename) -> None:
    """Rename the stored verdicts, so that an open problem is neither announced again nor reported as gone."""
    in_advice = re.compile(rf"(--account |accounts\.){re.escape(rename.old)}(?![\w-])")
    for name, key in _VERDICT_TABLES.items():
        parts = {"table": Identifier("sellerflow", name), "same_key": _equal_columns(key)}
        for row in await session.fetch(_SQL["verdicts"].format(**parts), account=rename.old):
            verdict = Verdict.from_json(in_advice.sub(rf"\g<1>{rename.new}", row.verdict))
            verdict = replace(verdict, account=rename.new)
            values = row._asdict() | {"new_name": verdict.name, "new_verdict": verdict.to_json()}
            for statement in ("drop_duplicate_verdicts", "move_verdict"):
                await session.execute(_SQL[statement].format(**parts), **values)


def _equal_columns(columns: Iterable[str]) -> Composable:
    return SQL(" AND ").join(
        [SQL("true"), *(SQL("a.{0} = b.{0}").format(Identifier(each)) for each in columns)]
    )

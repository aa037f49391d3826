"""What the warehouse remembers between checks: the open problems, and what each channel has heard."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sellerflow.alerts.channels import Channel
from sellerflow.alerts.pending import Entry, Key, key_of
from sellerflow.health.verdict import Verdict
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class Problem:
    verdict: Verdict
    first_seen_at: datetime
    opened_at: datetime | None


async def read_problems(warehouse: Warehouse) -> dict[str, Problem]:
    return {
        row.name: Problem(Verdict.from_json(row.verdict), row.first_seen_at, row.opened_at)
        for row in await warehouse.fetch(_SQL["problems"])
    }


async def replace_problems(warehouse: Warehouse, problems: Sequence[Problem]) -> None:
    async with warehouse.transaction() as session:
        await session.execute(_SQL["keep_problems"], names=[problem.verdict.name for problem in problems])
        for problem in problems:
            await session.execute(
                _SQL["store_problem"],
                name=problem.verdict.name,
                verdict=problem.verdict.to_json(),
                first_seen_at=problem.first_seen_at,
                opened_at=problem.opened_at,
            )


async def read_entries(warehouse: Warehouse, channel: Channel) -> dict[Key, Entry]:
    return {
        (row.name, row.occasion): Entry(Verdict.from_json(row.verdict), row.told_at)
        for row in await warehouse.fetch(_SQL["entries"], channel=channel.fingerprint)
    }


async def store_entries(
    db: Session | Warehouse, channel: Channel, verdicts: Iterable[Verdict], *, told_at: datetime | None
) -> None:
    """Record that a channel was told of `verdicts`. With no time, it is owed those that it has not heard."""
    await db.execute(_SQL["store_entries"], told_at=told_at, **_columns(channel, verdicts))


async def forget_entries(db: Session | Warehouse, channel: Channel, verdicts: Iterable[Verdict]) -> None:
    await db.execute(_SQL["forget_entries"], **_columns(channel, verdicts))


def _columns(channel: Channel, verdicts: Iterable[Verdict]) -> dict[str, object]:
    keyed = {key_of(verdict): verdict for verdict in verdicts}
    return {
        "channel": channel.fingerprint,
        "names": [name for name, _ in keyed],
        "occasions": [dedup_key for _, dedup_key in keyed],
        "verdicts": [verdict.to_json() for verdict in keyed.values()],
    }

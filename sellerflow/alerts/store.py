"""What is stored between checks: the open problems, and the alerts that each channel was sent or has queued."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from sellerflow.alerts.channels import Channel
from sellerflow.alerts.pending import AlertKey, StoredAlert, alert_key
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
        await session.execute(
            _SQL["delete_other_problems"], names=[problem.verdict.name for problem in problems]
        )
        for problem in problems:
            await session.execute(
                _SQL["store_problem"],
                name=problem.verdict.name,
                verdict=problem.verdict.to_json(),
                first_seen_at=problem.first_seen_at,
                opened_at=problem.opened_at,
            )


async def read_alerts(warehouse: Warehouse, channel: Channel) -> dict[AlertKey, StoredAlert]:
    return {
        (row.name, row.dedup_key): StoredAlert(Verdict.from_json(row.verdict), row.sent_at)
        for row in await warehouse.fetch(_SQL["alerts"], channel=channel.fingerprint)
    }


async def store_alerts(
    db: Session | Warehouse, channel: Channel, verdicts: Iterable[Verdict], *, sent_at: datetime | None
) -> None:
    """Record `verdicts` as sent to a channel. With `sent_at=None`, queue those that it has not been sent."""
    await db.execute(_SQL["store_alerts"], sent_at=sent_at, **_columns(channel, verdicts))


async def delete_alerts(db: Session | Warehouse, channel: Channel, verdicts: Iterable[Verdict]) -> None:
    await db.execute(_SQL["delete_alerts"], **_columns(channel, verdicts))


def _columns(channel: Channel, verdicts: Iterable[Verdict]) -> dict[str, object]:
    keyed = {alert_key(verdict): verdict for verdict in verdicts}
    return {
        "channel": channel.fingerprint,
        "names": [name for name, _ in keyed],
        "dedup_keys": [dedup_key for _, dedup_key in keyed],
        "verdicts": [verdict.to_json() for verdict in keyed.values()],
    }

"""Record each account's `feed_mode` and `pilot_skus`, and queue an announcement when it starts to send more SKUs.

The workers' blocks and each settings file have separate records. Otherwise two that differ would look like a change
every time that they took turns to run.
"""

import socket
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple, Self

from sellerflow.alerts.channels import configured_channels, register_channel
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.settings import Account, settings_path
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

WORKERS = "workers"
WORKERS_GONE_AFTER = timedelta(days=2)
"""The workers' record is ignored after this long without a run: the seller may have gone back to the commands."""

UNUSABLE = "block"
"""Stored in an account's `absent_tables` when a run could not use some or all of its block."""

_SUBJECT = "feed_mode"
_UNUSED_AFTER = timedelta(days=90)


@dataclass(frozen=True)
class SettingsReader:
    """Where a run's settings come from: the workers' blocks, or one settings file on one machine."""

    name: str
    stopped_at: Mapping[str, datetime] = field(default_factory=dict)
    """When each account was last saved as shadow or off, where that is known."""

    @classmethod
    def of_blocks(cls, stopped_at: Mapping[str, datetime]) -> Self:
        return cls(WORKERS, stopped_at)

    @classmethod
    def of_file(cls) -> Self:
        return cls(f"{settings_path().absolute()} on {socket.gethostname()}")


class _Scope(NamedTuple):
    """Which SKUs are sent."""

    live: bool
    pilot_skus: Sequence[str] = ()

    def covers(self, other: "_Scope") -> bool:
        if not (self.live and other.live):
            return not other.live
        return not self.pilot_skus or (bool(other.pilot_skus) and {*other.pilot_skus} <= {*self.pilot_skus})


def is_announcement(verdict: Verdict) -> bool:
    return verdict.subject == _SUBJECT


async def record_settings(runtime: Runtime, reader: SettingsReader, *, sending: bool) -> None:
    """Record the settings. Call it as a run begins, while they are current. `sending`: the run may send feeds."""
    accounts = runtime.settings.accounts
    for name, account in accounts.items():
        while not await _record_account(
            runtime, reader, name, account, sending and account.sp_api is not None
        ):
            pass  # Another run changed the record in the meantime, so compare again.
    left_out = [name for name in runtime.settings.origin.unusable if name not in accounts]
    if left_out:
        await runtime.warehouse.execute(
            _SQL["left_out"], reader=reader.name, accounts=left_out, mark=UNUSABLE, now=runtime.clock.now()
        )
    await runtime.warehouse.execute(
        _SQL["forget"],
        reader=reader.name,
        accounts=[*accounts, *left_out],
        unused_since=runtime.clock.now() - _UNUSED_AFTER,
    )


async def _record_account(
    runtime: Runtime, reader: SettingsReader, name: str, account: Account, sending: bool
) -> bool:
    warehouse, now = runtime.warehouse, runtime.clock.now()
    rows = await warehouse.fetch(_SQL["read"], account=name)
    own = next((row for row in rows if row.reader == reader.name), None)
    scope = _Scope(account.feed_mode == "live", account.pilot_skus)
    known_stop = own.stopped_at if own else None
    stopped_at = max(filter(None, (known_stop, reader.stopped_at.get(name))), default=None)

    before = _Scope(live=False) if stopped_at != known_stop else _last_scope(reader, rows)
    if before is None and (await warehouse.fetch_one(_SQL["has_sent"], account=name)).has_sent:
        before = scope
    elif before is None and (sending or not scope.live):
        before = _Scope(live=False)

    if not scope.live:
        # Prefect lists the save of a block some seconds late. It must not count as a second stop when it appears.
        stopped_at = max(stopped_at or now, now)

    verdict = None
    if before and not before.covers(scope) and not _workers_already_send(scope, reader, rows, now):
        verdict = _announcement(runtime, name, reader, before, scope, own.revision if own else 0)
        for channel in configured_channels(runtime.settings):
            await register_channel(warehouse, channel, now)
    absent: Sequence[str] = account.absent_tables
    if unusable := runtime.settings.origin.unusable.get(name):
        absent = [UNUSABLE, *(table for table in absent if table not in unusable.tables)]
    recorded = await warehouse.fetch(
        _SQL["record"],
        account=name,
        reader=reader.name,
        now=now,
        revision=own and own.revision,
        live=before and scope.live,
        pilot_skus=account.pilot_skus,
        stopped_at=stopped_at,
        absent_tables=absent,
        removed_tables=account.without,
        name=verdict and verdict.name,
        dedup_key=verdict and verdict.dedup_key,
        verdict=verdict and verdict.to_json(),
    )
    return bool(recorded)


def _last_scope(reader: SettingsReader, rows: Sequence[Any]) -> _Scope | None:
    """This reader's last scope, else the latest file's (a container's host name changes), else the workers'."""
    known = [row for row in rows if row.live is not None]
    row = min(known, key=lambda row: (row.reader != reader.name, row.reader == WORKERS), default=None)
    return _Scope(row.live, row.pilot_skus) if row else None


def _workers_already_send(scope: _Scope, reader: SettingsReader, rows: Sequence[Any], now: datetime) -> bool:
    """If so, a settings file that goes live only follows the workers, and that needs no announcement."""
    return reader.name != WORKERS and any(
        row.reader == WORKERS
        and now - row.seen_at < WORKERS_GONE_AFTER
        and _Scope(bool(row.live), row.pilot_skus).covers(scope)
        for row in rows
    )


def _announcement(
    runtime: Runtime, account: str, reader: SettingsReader, before: _Scope, scope: _Scope, revision: int
) -> Verdict:
    now = runtime.clock.now()
    where = "the account's block in the Prefect UI" if reader.name == WORKERS else reader.name
    skus = f"the {len(scope.pilot_skus):,} listed in pilot_skus" if scope.pilot_skus else "every SKU"
    if before.live:
        reason = f"pilot_skus has changed in {where}, so {account} is now live for {skus}"
    else:
        reason = f"feed_mode is now live in {where}, so {account} sends to Amazon for {skus}"
    return Verdict(
        kind="feeds",
        account=account,
        subject=_SUBJECT,
        state=State.NOTICE,
        reason=reason,
        since=now,
        fix=runtime.settings.origin.add_block_hints(
            f"If nobody meant this, run `sellerflow feeds pause --account {account}`, then correct the setting. "
            "Saving a form that was left open puts its old values back.",
            about=f"{account} {reason}",
        ),
        dedup_key=f"{now.isoformat()} {revision} {reader.name}",
    )

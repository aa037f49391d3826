"""Choose which groups a pull reads, and store those that differ from what is stored."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Any

import msgspec

from sellerflow.amazon.payouts import Amount, Group
from sellerflow.core.days import DAY, Window, last_days
from sellerflow.errors import Refused
from sellerflow.ingest.pulls import log
from sellerflow.ingest.snapshot.source import Stream
from sellerflow.runtime import Runtime
from sellerflow.sources.payouts.reader import Reader
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
# Amazon has been seen to refuse a span that begins over 365 days ago.
_DAYS_SURELY_KEPT = 360
_MAX_DAYS_BACK = 3650


class PayoutsLoader:
    def __init__(self, runtime: Runtime, stream: Stream) -> None:
        self._runtime = runtime
        self._account = stream.account
        self._reader = Reader(runtime, stream.account)
        self._today = runtime.clock.now().astimezone(UTC).date()
        # Counting back from the last good pull heals an outage of any length.
        last_good = stream.coverage.last_good_at or stream.coverage.first_seen_at
        history = DAY * runtime.settings.payouts.history_days
        self._history = Window((last_good - history).astimezone(UTC).date(), self._today)
        self._surely_kept = last_days(_DAYS_SURELY_KEPT, self._today)

    async def fetch(self, asked: Window | None) -> list[Group]:
        days, reader = await self._opening_days(asked), self._reader
        groups: list[Group] = []
        for span in reader.spans(day for day in days if day in self._surely_kept):
            groups += await reader.read(*span)
        for after, before in reader.spans(day for day in days if day < self._surely_kept.start):
            try:
                groups += await reader.read(after, before)
            except Refused as error:
                if error.status != 400:
                    raise
                log.warning("%s payouts: not read before %s: %s", self._account, before.date(), error)
                break
        if nameless := sum(not group.financial_event_group_id for group in groups):
            log.warning("%s payouts: %d left out, because Amazon gives them no id", self._account, nameless)
        return list({key: group for group in groups if (key := group.financial_event_group_id)}.values())

    async def _opening_days(self, asked: Window | None) -> set[date]:
        """Amazon filters on the day on which a group opened, so an old one that is still open is asked for by that."""
        still_open = await self._runtime.warehouse.fetch(_SQL["still_open"], account=self._account)
        asked_days = asked & last_days(_MAX_DAYS_BACK, self._today) if asked else ()
        return {*self._history, *asked_days, *(row.day for row in still_open)}

    async def has_rows(self, session: Session) -> bool:
        since = (self._history & self._surely_kept).start
        return bool(await session.fetch(_SQL["opened_since"], account=self._account, since=since))

    async def replace(self, session: Session, rows: Sequence[Group], requested_at: datetime) -> int:
        """A stored group that the answer lacks is kept, because money that was paid out does not stop being paid."""
        groups = msgspec.json.encode([_columns(group) for group in rows]).decode()
        return await session.execute(_SQL["store"], account=self._account, groups=groups, stamp=requested_at)


def _columns(group: Group) -> dict[str, Any]:
    opening, total, bank = (
        each or Amount() for each in (group.beginning_balance, group.original_total, group.converted_total)
    )
    return {
        "group_id": group.financial_event_group_id,
        "status": group.processing_status,
        "started_at": group.financial_event_group_start,
        "ended_at": group.financial_event_group_end,
        "currency": total.currency_code or opening.currency_code,
        "opening_balance": opening.currency_amount,
        "amount": total.currency_amount,
        "bank_currency": bank.currency_code,
        "bank_amount": bank.currency_amount,
        "transfer_status": group.fund_transfer_status,
        "transferred_at": group.fund_transfer_date,
        "trace_id": group.trace_id,
        "account_tail": group.account_tail,
    }

"""The line in which v1 requests wait, because Amazon runs one report at a time for each client id.

The line itself is in the warehouse: a request with no report id is waiting, and one with an id and no queue
time holds the slot. Within a run, the newest dates go first.
"""

from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime

from sellerflow.amazon.reporting_v1 import ReportingV1
from sellerflow.core.backoff import Backoff
from sellerflow.errors import AnswerLost, AuthRejected, Refused, Throttled, WaitingForSlot
from sellerflow.sources.ads.reporting import requests
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.requests import ReportSpec, Request
from sellerflow.sources.ads.reports import REPORTS
from sellerflow.warehouse.connection import Session

Start = Callable[[Session, Request], Awaitable[Request | None]]


class V1Queue:
    def __init__(self, context: AdsContext, client_id: str, apis: Mapping[str, ReportingV1]) -> None:
        """`apis` holds every account that uses the client id."""
        self._context = context
        self._warehouse = context.runtime.warehouse
        self._clock = context.runtime.clock
        self._client_id = client_id
        self._apis = apis
        self._backoff = Backoff(self._clock, context.poll_interval("v1"))
        self._waiting: set[ReportSpec] = set()
        self._polled: dict[ReportSpec, int] = {}

    def add(self, spec: ReportSpec) -> None:
        self._polled.pop(spec, None)
        self._waiting.add(spec)

    def remove(self, spec: ReportSpec) -> None:
        self._polled.pop(spec, None)
        self._waiting.discard(spec)

    async def wait_for_slot(
        self, spec: ReportSpec, request: Request, start: Start, deadline: datetime
    ) -> Request | None:
        """Wait until `request` is at Amazon, and return it as it then is. None if it was closed meanwhile."""
        current: Request | None = request
        self.add(spec)
        while current and not current.report_id:
            if spec is min(self._waiting, key=_priority):
                try:
                    current = await self._backoff.call(lambda: self._try_start(request, start), deadline)
                except Throttled:
                    # Another program holds the slot, or a report whose id was lost, or the day's quota is spent.
                    raise WaitingForSlot(
                        "Amazon answers 429 to a new v1 report; a later run asks again"
                    ) from None
                if not current or current.report_id:
                    break
            if self._clock.now() >= deadline:
                raise WaitingForSlot("waiting for its turn, since Amazon runs one v1 report at a time")
            await self._clock.sleep(min(self._context.settings.poll_interval, deadline - self._clock.now()))
        if current:
            self._waiting.discard(spec)
            self._polled[spec] = current.id
        return current

    async def _try_start(self, request: Request, start: Start) -> Request | None:
        unpollable = {
            holder.id
            for holder in await requests.running_requests(self._warehouse, list(self._apis))
            if holder.id not in (request.id, *self._polled.values())
            and not await self._poll_slot_holder(holder)
        }
        async with self._warehouse.transaction() as session:
            await session.lock(f"sellerflow v1 line {self._client_id}")
            current = await requests.reread_request(session, request)
            running = {holder.id for holder in await requests.running_requests(session, list(self._apis))}
            # If a report that cannot be polled still holds the slot, Amazon's 429 says so.
            if not current or current.report_id or running - unpollable:
                return current
            return await start(session, current)

    async def _poll_slot_holder(self, holder: Request) -> bool:
        """Free the slot if a report that this run is not polling has ended or is stuck. False if unknown."""
        api = self._apis[holder.account]
        try:
            state, now = await api.state(holder.report_id), self._clock.now()
            if state is None:
                await requests.close_request(self._warehouse, holder, "gone", now)
            elif state.status != "queued":
                await requests.record_queue_time(self._warehouse, holder, state.queue_time(now))
            elif holder.is_stuck(self._context.settings.stuck_after, now):
                await api.delete(holder.report_id)
                await requests.close_request(self._warehouse, holder, "stuck", now)
        except (AnswerLost, AuthRejected, Refused):
            return False
        return True


def _priority(spec: ReportSpec) -> tuple[int, int, str]:
    # Among equal dates, spend first.
    return -spec.window.end.toordinal(), list(REPORTS).index(spec.report.name), spec.name

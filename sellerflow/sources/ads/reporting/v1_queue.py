"""The queue in which v1 requests wait, because Amazon runs one report at a time for each client id.

Workers share it through the stored requests: one without a report id is waiting, and one with an id and no
queue time holds the slot. Within a run, the newest dates go first.
"""

from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime

from sellerflow.amazon.reporting_v1 import ReportingV1
from sellerflow.core.backoff import Backoff
from sellerflow.errors import AnswerLost, AuthRejected, Refused, Throttled, WaitingForSlot
from sellerflow.ingest.reports import requests
from sellerflow.ingest.reports.requests import Request
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.specs import AdsSpec
from sellerflow.sources.ads.reports import REPORTS
from sellerflow.warehouse.connection import Session

Send = Callable[[Session, Request], Awaitable[Request | None]]


class V1Queue:
    def __init__(self, context: AdsContext, client_id: str, apis: Mapping[str, ReportingV1]) -> None:
        self.delayed: set[AdsSpec] = set()
        """The reports that had to wait for the slot."""
        self._settings = context.settings
        self._warehouse, self._clock = context.runtime.warehouse, context.runtime.clock
        self._client_id = client_id
        self._apis = {account: api for account, api in apis.items() if api.client.client_id == client_id}
        self._backoff = Backoff(self._clock, context.limits("v1").poll_interval)
        self._waiting: set[AdsSpec] = set()
        self._polled_ids: dict[AdsSpec, int] = {}

    def add(self, spec: AdsSpec) -> None:
        self._polled_ids.pop(spec, None)
        self._waiting.add(spec)

    def remove(self, spec: AdsSpec) -> None:
        self._polled_ids.pop(spec, None)
        self._waiting.discard(spec)

    async def wait_for_slot(
        self, spec: AdsSpec, request: Request, send: Send, deadline: datetime
    ) -> Request | None:
        """Wait until `request` has been sent, and return it with its id. None if it was closed meanwhile."""
        current: Request | None = request
        began = self._clock.now()
        self.add(spec)
        while current and not current.report_id:
            if spec is min(self._waiting, key=_priority):
                try:
                    current = await self._backoff.call(lambda: self._send_if_free(request, send), deadline)
                except Throttled:
                    # Another program holds the slot, or a report whose id was lost, or the day's quota is spent.
                    message = "Amazon answers 429 to a new v1 report; a later run asks again"
                    raise WaitingForSlot(message) from None
                if not current or current.report_id:
                    break
            if self._clock.now() >= deadline:
                raise WaitingForSlot("waiting for its turn, since Amazon runs one v1 report at a time")
            await self._clock.sleep(min(self._settings.poll_interval, deadline - self._clock.now()))
        if current:
            self._waiting.discard(spec)
            self._polled_ids[spec] = current.id
            if self._clock.now() - began >= self._settings.poll_interval:
                self.delayed.add(spec)
        return current

    async def _send_if_free(self, request: Request, send: Send) -> Request | None:
        unpollable = {
            holder.id
            for holder in self._holders(await requests.open_requests(self._warehouse, "v1"))
            if holder.id not in (request.id, *self._polled_ids.values()) and not await self._poll(holder)
        }
        async with self._warehouse.transaction() as session:
            await session.lock(f"sellerflow v1 line {self._client_id}")
            still_open = await requests.open_requests(session, "v1")
            current = next((each for each in still_open if each.id == request.id), None)
            running = {holder.id for holder in self._holders(still_open)}
            # A report that cannot be polled is taken to have ended. If it has not, Amazon answers 429.
            if not current or current.report_id or running - unpollable:
                return current
            return await send(session, current)

    def _holders(self, still_open: list[Request]) -> list[Request]:
        sent = (each for each in still_open if each.report_id and each.account in self._apis)
        return [each for each in sent if each.queue_time is None]

    async def _poll(self, holder: Request) -> bool:
        """Poll a report that another run left, and free the slot if it has ended or is stuck. False on an error."""
        api = self._apis[holder.account]
        try:
            state, now = await api.state(holder.report_id), self._clock.now()
            if state is None:
                await requests.close_request(self._warehouse, holder, "gone", now)
            elif state.status != "queued":
                await requests.record_queue_time(self._warehouse, holder, state.queue_time(now))
            elif holder.is_stuck(self._settings.stuck_after, now):
                await api.delete(holder.report_id)
                await requests.close_request(self._warehouse, holder, "stuck", now)
        except (AnswerLost, AuthRejected, Refused):
            return False
        return True


def _priority(spec: AdsSpec) -> tuple[int, int, str]:
    # Among equal dates, the campaign report goes first, because it holds the spend.
    return -spec.window.end.toordinal(), list(REPORTS).index(spec.sources[0].report.name), spec.name

"""Reporting v3: one report for each profile and ad product."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from urllib.parse import quote as escape

import httpx
import msgspec

from sellerflow.amazon.ads import AdsClient
from sellerflow.amazon.report_state import ReportState
from sellerflow.amazon.transport import AwareDatetime, decode
from sellerflow.core.days import Window
from sellerflow.core.text import quote
from sellerflow.errors import Refused, ReportFailed

AD_PRODUCTS = {"SP": "SPONSORED_PRODUCTS", "SB": "SPONSORED_BRANDS", "SD": "SPONSORED_DISPLAY"}

_PATH = "/reporting/reports"
_DUPLICATE = re.compile(r"duplicate of\s*:?\s*([\w-]+)", re.IGNORECASE)
_TOO_OLD = re.compile(r"retention start date \((\d{4}-\d\d-\d\d)\)")


class _Id(msgspec.Struct, rename="camel"):
    report_id: str


class _Report(msgspec.Struct, rename="camel"):
    status: str
    created_at: AwareDatetime
    updated_at: AwareDatetime | None = None
    generated_at: AwareDatetime | None = None
    url: str | None = None
    failure_reason: str | None = None


def oldest_kept_day(refusal: Refused) -> date | None:
    """The oldest day that Amazon keeps, if it refused the request for starting earlier. It has no code for that."""
    found = _TOO_OLD.search(refusal.detail)
    return date.fromisoformat(found[1]) if found else None


@dataclass(frozen=True)
class ReportingV3:
    client: AdsClient
    profile_id: str

    async def create(
        self, window: Window, product: str, report_type: str, group_by: Sequence[str], columns: Sequence[str]
    ) -> tuple[str, datetime | None]:
        """Return the report's id and, if Amazon already had the same report queued, the time of that request."""
        action = "while requesting a report"
        body = {
            "name": f"sellerflow {report_type} {window}",
            "startDate": window.start.isoformat(),
            "endDate": window.end.isoformat(),
            "configuration": {
                "adProduct": AD_PRODUCTS[product],
                "reportTypeId": report_type,
                "groupBy": list(group_by),
                "columns": list(columns),
                "timeUnit": "DAILY",
                "format": "GZIP_JSON",
            },
        }
        content_type = {"Content-Type": "application/vnd.createasyncreportrequest.v3+json"}
        try:
            response = await self._call(action, "POST", _PATH, content_type, json=body)
        except Refused as refusal:
            if refusal.status != 425 or not (duplicate := _DUPLICATE.search(refusal.detail)):
                raise
            if (state := await self.state(duplicate[1])) is None:
                raise ReportFailed(
                    "Amazon calls the request a duplicate of a report that it cannot find"
                ) from None
            return duplicate[1], state.created_at
        return decode(response, _Id, action).report_id, None

    async def state(self, report_id: str) -> ReportState | None:
        """None if Amazon does not know the id."""
        action = "while polling a report"
        try:
            response = await self._call(action, "GET", f"{_PATH}/{escape(report_id, safe='')}")
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise
        report = decode(response, _Report, action)
        if report.status in ("FAILED", "FAILURE"):
            failure = quote(report.failure_reason or "no reason given")
            return ReportState("failed", report.created_at, failure=failure)
        if report.status == "COMPLETED" and report.url:
            finished_at = report.generated_at or report.updated_at
            return ReportState("done", report.created_at, finished_at, (report.url,))
        return ReportState("queued", report.created_at)

    async def delete(self, report_id: str) -> None:
        """Cancel a queued report. One that is gone, or past cancelling, is left as it is."""
        with suppress(Refused):
            await self._call("while cancelling a report", "DELETE", f"{_PATH}/{escape(report_id, safe='')}")

    async def _call(
        self, action: str, method: str, path: str, headers: dict[str, str] | None = None, **options: Any
    ) -> httpx.Response:
        scoped = {"Amazon-Advertising-API-Scope": self.profile_id, **(headers or {})}
        return await self.client.call(action, method, path, headers=scoped, **options)

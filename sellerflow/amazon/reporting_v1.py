"""Reporting v1: one report for all the countries and ad products of an advertiser account."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from sellerflow.amazon.ads import AdsClient
from sellerflow.amazon.report_state import ReportState
from sellerflow.amazon.transport import AwareDatetime, decode
from sellerflow.core.days import Window
from sellerflow.core.text import quote
from sellerflow.errors import AnswerLost, Refused, Throttled

_MAX_PAGES = 500
_TOO_LARGE = "002"
# Amazon's specification gives error codes as words. The live API sends digits that begin with the HTTP status.
_STATUSES = {"NOT_FOUND": 404, "TOO_MANY_REQUESTS": 429, "INTERNAL_ERROR": 500}


class AlternateId(msgspec.Struct, rename="camel"):
    country_code: str | None = None
    entity_id: str | None = None
    profile_id: str | int | None = None


class AdvertiserAccount(msgspec.Struct, rename="camel"):
    advertiser_account_id: str
    alternate_ids: list[AlternateId] | None = None


class _Page(msgspec.Struct, rename="camel"):
    advertiser_accounts: list[AdvertiserAccount] | None = None
    next_token: str | None = None


class _Part(msgspec.Struct):
    url: str


class _Warning(msgspec.Struct, rename="camel"):
    field: str = ""
    warning_codes: list[str] | None = None


class _Report(msgspec.Struct, rename="camel"):
    report_id: str
    status: str
    creation_date_time: AwareDatetime
    completed_date_time: AwareDatetime | None = None
    completed_report_parts: list[_Part] | None = None
    failure_code: str | None = None
    failure_reason: str | None = None
    warnings: list[_Warning] | None = None


class _Success(msgspec.Struct):
    report: _Report


class _Error(msgspec.Struct):
    code: str | int = ""
    message: str = ""


class _Errors(msgspec.Struct):
    errors: list[_Error]


class _Envelope(msgspec.Struct):
    success: list[_Success] | None = None
    error: list[_Errors] | None = None


@dataclass(frozen=True)
class ReportingV1:
    client: AdsClient

    async def advertiser_accounts(self) -> list[AdvertiserAccount]:
        action = "while listing advertiser accounts"
        found: list[AdvertiserAccount] = []
        queries: tuple[dict[str, Any], ...] = ({}, {"isGlobalAccountFilter": {"include": [False]}})
        for query in queries:
            body = query
            for _ in range(_MAX_PAGES):
                response = await self.client.call(
                    action, "POST", "/adsApi/v1/query/advertiserAccounts", json=body
                )
                page = decode(response, _Page, action)
                found += page.advertiser_accounts or []
                if not page.next_token:
                    break
                body = query | {"nextToken": page.next_token}
            else:
                raise AnswerLost(f"Amazon's pages did not end {action}")
        return found

    async def create(self, advertiser_id: str, window: Window, fields: Sequence[str]) -> str:
        """Return the report's id. Unlike v3, v1 does not detect a duplicate request, so the caller must avoid one."""
        period = {"datePeriod": {"startDate": window.start.isoformat(), "endDate": window.end.isoformat()}}
        # No filter on ad product: its spelling is unconfirmed, and a wrong one would look like a day of no spend.
        body = {
            "accessRequestedAccounts": [{"advertiserAccountId": advertiser_id}],
            "reports": [{"format": "GZIP_JSON", "periods": [period], "query": {"fields": list(fields)}}],
        }
        return (await self._call("while requesting a report", "create", body)).report_id

    async def state(self, report_id: str) -> ReportState | None:
        """None if Amazon does not know the id."""
        try:
            report = await self._call("while polling a report", "retrieve", {"reportIds": [report_id]})
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise
        created = report.creation_date_time
        if report.status == "FAILED":
            failure = quote(report.failure_reason or f"code {report.failure_code}")
            return ReportState(
                "too large" if report.failure_code == _TOO_LARGE else "failed", created, failure=failure
            )
        if report.status != "COMPLETED":
            return ReportState("queued", created)
        links = tuple(part.url for part in report.completed_report_parts or ())
        warnings = tuple((w.field, code) for w in report.warnings or () for code in w.warning_codes or ())
        return ReportState("done", created, report.completed_date_time, links, warnings=warnings)

    async def delete(self, report_id: str) -> None:
        with suppress(Refused):
            await self._call("while cancelling a report", "delete", {"reportIds": [report_id]})

    async def _call(self, action: str, verb: str, body: object) -> _Report:
        """Amazon sends an error as an HTTP status, or in the body of a 207. Both raise the same exceptions."""
        response = await self.client.call(action, "POST", f"/adsApi/v1/{verb}/reports", json=body)
        envelope = decode(response, _Envelope, action)
        if envelope.success:
            return envelope.success[0].report
        errors = [error for item in envelope.error or () for error in item.errors]
        code = str(errors[0].code) if errors else "500"
        status = int(code[:3]) if code[:3].isdecimal() else _STATUSES.get(code, 400)
        detail = quote("; ".join(error.message for error in errors)) or "no reason given"
        if status == 429:
            raise Throttled(f"Amazon answered 429 (too many requests) {action}")
        if status >= 500:
            raise AnswerLost(f"Amazon answered {status} {action}: {detail}")
        raise Refused(f"Amazon answered {status} {action}: {detail}", status, detail)

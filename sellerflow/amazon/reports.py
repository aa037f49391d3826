"""The Reports API of the SP-API (2021-06-30), and the text of the files that it gives."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import islice
from typing import IO, Any, Literal, TypeVar
from urllib.parse import quote as in_path

import msgspec

from sellerflow.amazon.rates import Operation
from sellerflow.amazon.report_state import ReportState
from sellerflow.amazon.sp_api import SpApi
from sellerflow.amazon.transport import AwareDatetime, download, format_time
from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.core.text import quote
from sellerflow.errors import MalformedReport, Refused, SellerflowError, Throttled

T = TypeVar("T")

_CREATE_REPORT = Operation("createReport", 0.0167, 15)
_GET_REPORT = Operation("getReport", 2, 15)
_GET_REPORTS = Operation("getReports", 0.0222, 10)
_CANCEL_REPORT = Operation("cancelReport", 0.0222, 10)
_GET_DOCUMENT = Operation("getReportDocument", 0.0167, 15)

MAX_FILE_BYTES = 2 << 30
"""Of a download, and of its text. That is about five million order lines."""
_MAX_LINE = 1 << 16
_PATH = "/reports/2021-06-30"
_STATUSES: dict[str, Literal["queued", "cancelled"]] = {
    "IN_QUEUE": "queued",
    "IN_PROGRESS": "queued",
    "CANCELLED": "cancelled",
}
_ROW_OF_DATA = re.compile(r"(?<=\S)\t|\d{3}-\d{7}-\d{7}")


class _Created(msgspec.Struct, rename="camel"):
    report_id: str


class _Report(msgspec.Struct, rename="camel"):
    created_time: AwareDatetime
    processing_status: str
    processing_end_time: AwareDatetime | None = None
    report_document_id: str | None = None


class _Page(msgspec.Struct):
    reports: list[_Report]


class _Document(msgspec.Struct):
    url: str


class ReportsClient:
    """One account's reports. `role` is the one that their type needs."""

    def __init__(self, api: SpApi, role: str) -> None:
        self._api, self._role = api, role

    async def create(
        self,
        report_type: str,
        marketplaces: Sequence[str],
        start: datetime | None = None,
        end: datetime | None = None,
        options: Mapping[str, str] | None = None,
    ) -> str:
        """Request a report and return its id. Without `end`, it reaches to the present by Amazon's clock."""
        body = {
            "reportType": report_type,
            "marketplaceIds": [MARKETPLACES[code].id for code in marketplaces],
            **({"dataStartTime": format_time(start)} if start else {}),
            **({"dataEndTime": format_time(end)} if end else {}),
            **({"reportOptions": options} if options else {}),
        }
        created = await self._call(
            _CREATE_REPORT, "requesting a report", "POST /reports", _Created, json=body
        )
        return created.report_id

    async def state(self, report_id: str) -> ReportState | None:
        """None if Amazon does not have the report, or its file."""
        try:
            route = f"GET /reports/{in_path(report_id, safe='')}"
            report = await self._call(_GET_REPORT, "polling a report", route, _Report)
            status, document_id = report.processing_status, report.report_document_id
            state = ReportState(
                _STATUSES.get(status, "failed"), report.created_time, report.processing_end_time
            )
            if status == "DONE" and document_id:
                return replace(state, status="done", links=(await self._link(document_id),))
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise
        if state.status != "failed":
            return state
        reason = await self._reason(document_id) if document_id else "with no file"
        return replace(state, failure=f"it ended as {quote(status)}, {reason}")

    async def cancel(self, report_id: str) -> None:
        """Amazon refuses once the report has left its queue, which does no harm."""
        await self._api.wait_for_rate(_CANCEL_REPORT)
        path = f"{_PATH}/reports/{in_path(report_id, safe='')}"
        with suppress(Refused):
            await self._api.request("while cancelling a report", "DELETE", path, role=self._role)

    async def check_access(self, report_type: str) -> None:
        """Make a call that needs the type's role, and that starts no report."""
        query = {"reportTypes": report_type, "pageSize": "1"}
        await self._call(_GET_REPORTS, "listing reports", "GET /reports", _Page, params=query)

    async def _link(self, document_id: str) -> str:
        route = f"GET /documents/{in_path(document_id, safe='')}"
        return (await self._call(_GET_DOCUMENT, "asking for a report's file", route, _Document)).url

    async def _reason(self, document_id: str) -> str:
        """What the file of a failed report says. The report has failed even if that file cannot be read."""
        file = io.BytesIO()
        try:
            link = await self._link(document_id)
            charset = await download(self._api.http, link, file, limit=1 << 20, within=timedelta(minutes=1))
            return f"and Amazon says {quote_file(file, charset)}"
        except Throttled:
            raise
        except SellerflowError as error:
            return f"and its reason could not be read ({error})"

    async def _call(self, operation: Operation, doing: str, route: str, shape: type[T], **options: Any) -> T:
        method, path = route.split()
        operation = replace(operation, role=self._role)
        return await self._api.call(operation, f"while {doing}", method, _PATH + path, shape, **options)


def read_lines(file: IO[bytes], charset: str | None) -> Iterator[str]:
    """A file's lines, with their ends. Only a line feed ends one, since a title can hold any other character.

    The first bytes decide whether it is compressed, because Amazon has marked plain files as GZIP.
    """
    file.seek(0)
    compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    content = gzip.GzipFile(fileobj=file, mode="rb") if compressed else file
    encoding = "cp932" if charset == "windows-31j" else charset or "utf-8"
    try:
        while line := content.readline(_MAX_LINE):
            if content.tell() > MAX_FILE_BYTES:
                raise MalformedReport(f"the report is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
            yield line.decode(encoding, "replace")
    except LookupError:
        raise MalformedReport(f"the download has the unknown charset {quote(encoding)}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise MalformedReport(f"the downloaded report is damaged ({type(error).__name__})") from None


def quote_file(file: IO[bytes], charset: str | None) -> str:
    """The start of a file, for a message. It ends before any row of data, which can hold a buyer's address."""
    text, *rest = _ROW_OF_DATA.split("".join(islice(read_lines(file, charset), 20)), maxsplit=1)
    return f'"{quote(text)}{"..." if rest else ""}"'

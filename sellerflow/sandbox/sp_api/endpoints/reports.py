"""Reports 2021-06-30, for the two all-orders reports and the all-listings report."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import msgspec

from ...storage import Storage
from ...wire import Answer, Operation, Refusal, Request, Subject, json_answer
from ...world import Account, World
from ..reports import BY_LAST_UPDATE, BY_ORDER_DATE, LISTINGS, ORDERS_ROLE, Report
from ..state import LISTING_ROLE, SpApi
from .access import Access, seller_marketplace
from .errors import denied, error, invalid, list_parameter, page_size, parse_body

_REPORTS, _DOCUMENTS = "/reports/2021-06-30/reports", "/reports/2021-06-30/documents"
_TYPES = {BY_ORDER_DATE: "orders", BY_LAST_UPDATE: "order updates", LISTINGS: "listings"}
"""Each type's `product`, in faults and the call log."""
_ORDER_ROLES = {ORDERS_ROLE, "Pricing", "Amazon Fulfillment"}
_LISTING_ROLES = {ORDERS_ROLE, "Pricing", LISTING_ROLE}
_LINK_LIFE, _REPORT_LIFE = timedelta(minutes=5), timedelta(days=30)
_DOCUMENT_PREFIX = "amzn1.spdoc.1.4."

_Time = Annotated[datetime, msgspec.Meta(tz=True)]


class _NewReport(msgspec.Struct, rename="camel"):
    report_type: str
    marketplace_ids: Annotated[list[str], msgspec.Meta(min_length=1, max_length=25)]
    data_start_time: _Time | None = None
    data_end_time: _Time | None = None
    report_options: dict[str, str] = {}


class ReportsApi:
    def __init__(self, world: World, state: SpApi, storage: Storage) -> None:
        self._world, self._storage = world, storage
        self._reports, self._roles = state.reports, state.roles
        self._pages: dict[tuple[str, str], tuple[list[Report], int]] = {}

    def operations(self, access: Access) -> list[Operation]:
        """The role belongs to a report's type, so each handler checks it."""
        return [
            access.operation(name, route, None, handler, self._subject)
            for name, route, handler in (
                ("create_order_report", f"POST {_REPORTS}", self._create),
                ("get_order_reports", f"GET {_REPORTS}", self._list),
                ("get_order_report", f"GET {_REPORTS}/{{id}}", self._get),
                ("cancel_order_report", f"DELETE {_REPORTS}/{{id}}", self._cancel),
                ("get_order_document", f"GET {_DOCUMENTS}/{{id}}", self._get_document),
            )
        ]

    def _subject(self, request: Request) -> Subject:
        match request.json:
            case {"reportType": str(report_type)}:
                return Subject(product=_TYPES.get(report_type))
        report = self._reports.all.get(request.params.get("id", "").removeprefix(_DOCUMENT_PREFIX))
        return Subject(product=_TYPES[report.type] if report else None)

    def _check_type(self, report_type: str, account: Account) -> None:
        if report_type not in _TYPES:
            raise invalid(f"Invalid Report Type {report_type}")
        if not (_LISTING_ROLES if report_type == LISTINGS else _ORDER_ROLES) & self._roles[account.name]:
            raise denied()

    def _create(self, request: Request, account: Account) -> Answer:
        new, now = parse_body(request, _NewReport), self._world.now()
        self._check_type(new.report_type, account)
        for marketplace_id in new.marketplace_ids:
            seller_marketplace(account, marketplace_id)
        start, end = ((at or now).astimezone(UTC) for at in (new.data_start_time, new.data_end_time))
        if not start <= end <= now:
            raise invalid("dataStartTime must not be after dataEndTime, and neither may be in the future.")
        report_id = str(10**11 + int(self._world.unique_hex(16), 16) % (9 * 10**11))
        locale = new.report_options.get("preferredReportDocumentLocale")
        report = Report(
            report_id, account.name, new.report_type, new.marketplace_ids, start, end, now, locale
        )
        self._reports.add(report, account)
        return json_answer({"reportId": report_id}, 202)

    def _is_retained(self, report: Report, account: Account) -> bool:
        return report.account == account.name and self._world.now() < report.created_at + _REPORT_LIFE

    def _report(self, report_id: str, account: Account) -> Report:
        report = self._reports.all.get(report_id)
        if report is None or not self._is_retained(report, account):
            raise Refusal(error(404, "The requested resource was not found."))
        self._check_type(report.type, account)
        return report

    def _get(self, request: Request, account: Account) -> Answer:
        return json_answer(self._to_json(self._report(request.params["id"], account)))

    def _cancel(self, request: Request, account: Account) -> Answer:
        report, now = self._report(request.params["id"], account), self._world.now()
        if report.status(now) != "IN_QUEUE":
            raise invalid("Only a report that is IN_QUEUE can be cancelled.")
        report.ending, report.ends_at = "CANCELLED", now
        return Answer(200, b"")

    def _get_document(self, request: Request, account: Account) -> Answer:
        document_id = request.params["id"]
        report = self._report(document_id.removeprefix(_DOCUMENT_PREFIX), account)
        if self._to_json(report).get("reportDocumentId") != document_id:
            raise Refusal(error(404, "The requested resource was not found."))
        subject = Subject(report.account, product=_TYPES[report.type])
        self._storage.put(document_id, subject, lambda: report.file, f"text/plain; charset={report.charset}")
        url, _ = self._storage.link(request, document_id, _LINK_LIFE)
        compression = {"compressionAlgorithm": "GZIP"} if report.marked_gzip else {}
        return json_answer({"reportDocumentId": document_id, "url": url, **compression})

    def _list(self, request: Request, account: Account) -> Answer:
        if types := list_parameter(request, "reportTypes", 10):
            for report_type in types:
                self._check_type(report_type, account)
            newest_first = reversed(self._reports.all.values())
            reports = [
                each for each in newest_first if each.type in types and self._is_retained(each, account)
            ]
            page = None if "nextToken" in request.query else (reports, page_size(request, 100))
        else:
            page = self._pages.get((account.name, request.query.get("nextToken", "")))
        if page is None:
            raise invalid("Either reportTypes or a valid nextToken is required, and not both.")
        reports, size = page
        answer: dict[str, Any] = {"reports": [self._to_json(each) for each in reports[:size]]}
        if reports[size:]:
            answer["nextToken"] = token = self._world.unique_hex(40)
            self._pages[account.name, token] = reports[size:], size
        return json_answer(answer)

    def _to_json(self, report: Report) -> dict[str, Any]:
        now = self._world.now()
        times = {"dataStartTime": report.start, "dataEndTime": report.end, "createdTime": report.created_at}
        times |= {"processingEndTime": report.ends_at} if now >= report.ends_at else {}
        has_file = (status := report.status(now)) in ("DONE", "FATAL")
        return {
            "reportId": report.id,
            "reportType": report.type,
            "marketplaceIds": report.marketplace_ids,
            "processingStatus": status,
            **{name: at.isoformat(timespec="seconds") for name, at in times.items()},
            **({"reportDocumentId": _DOCUMENT_PREFIX + report.id} if has_file else {}),
        }

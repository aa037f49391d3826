"""Reporting v1: create a report, retrieve it, delete it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Annotated

import msgspec

from ...login import Credentials, Login
from ...storage import Storage
from ...wire import Answer, Operation, Request, Subject, json_answer, timestamp
from ...world import MARKETPLACES, World
from ..state import Ads, AdsReportV1
from . import rows
from .accounts import Accounts, AdvertiserAccount
from .calls import V1_PATH, Body, Rejection, authenticate, error, numbered_error, parse_body, throttle_error
from .fields import grain
from .request import EXACTLY_ONE, Query, ReportRequest, check_request

_LINK_LIFE = timedelta(minutes=2)
_FAILURES = {
    "001": "The report failed because of an internal error. Please retry.",
    "002": "The report is too large. Ask for fewer days or fields.",
}


class _ReportIds(Body):
    report_ids: Annotated[list[str], EXACTLY_ONE]


class ReportingV1:
    def __init__(self, world: World, ads: Ads, login: Login, storage: Storage) -> None:
        self._world = world
        self._ads = ads
        self._login = login
        self._storage = storage
        self._accounts = Accounts(world, login, ads)
        # Both are kept after a report is deleted: it still counts against the daily limit, and later calls
        # about it are still logged with its product.
        self._created: dict[str, list[datetime]] = defaultdict(list)
        self._subjects: dict[str, Subject] = {}

    def operations(self) -> list[Operation]:
        operations = self._accounts.operations()
        for name, verb, handler in (
            ("create_report_v1", "create", self._create),
            ("get_report_v1", "retrieve", self._find),
            ("delete_report_v1", "delete", self._delete),
        ):
            path, answer = f"{V1_PATH}/{verb}/reports", partial(self._answer, handler)
            operations.append(Operation(name, "POST", path, self._subject, answer, error))
        return operations

    def _subject(self, request: Request) -> Subject:
        subject = self._accounts.subject(request)
        match request.json:
            case {"reportIds": [str(report_id)]}:
                return replace(self._subjects.get(report_id, subject), account=subject.account)
        try:
            spec = parse_body(request, ReportRequest)
            marketplaces = _marketplaces(self._authorized_accounts(request, spec.account_ids))
        except Rejection:
            return subject
        products = spec.reports[0].query.products(self._ads.v1.filter_spelling)
        return Subject(subject.account, _sole_value(marketplaces), _sole_value(products))

    def _answer(self, handler: Callable[[Request, Credentials], AdsReportV1], request: Request) -> Answer:
        credentials, options = authenticate(self._login, request), self._ads.v1
        envelope = options.optional(lists=["success", "error"])
        try:
            report = handler(request, credentials)
        except Rejection as rejection:
            if not options.errors_in_envelope:
                raise
            envelope["error"] = [{"index": 0, "errors": [rejection.error]}]
        else:
            status = "PENDING" if handler == self._create else report.status(self._world.now())
            envelope["success"] = [{"index": 0, "report": self._to_json(request, report, status)}]
        return json_answer(envelope, 207)

    def _authorized_accounts(self, request: Request, ids: Sequence[str]) -> list[AdvertiserAccount]:
        visible = self._accounts.visible(request)
        if refused := [each for each in ids if each not in visible]:
            raise numbered_error(400026, f"not authorized to access accounts: ({', '.join(refused)})")
        return [visible[each] for each in ids]

    def _create(self, request: Request, credentials: Credentials) -> AdsReportV1:
        spec, now = parse_body(request, ReportRequest), self._world.now()
        accounts = self._authorized_accounts(request, spec.account_ids)
        marketplaces, query = _marketplaces(accounts), spec.reports[0].query
        check_request(spec, max(MARKETPLACES[code].day(now) for code in marketplaces))
        self._count_against_limits(credentials.client_id, now)
        products = query.products(self._ads.v1.filter_spelling)
        subject = Subject(credentials.account, _sole_value(marketplaces), _sole_value(products))
        report = AdsReportV1(
            id=self._world.uuid(),
            account=credentials.account,
            client_id=credentials.client_id,
            advertiser_accounts=spec.account_ids,
            profile_id="",
            marketplace=subject.marketplace or "",
            marketplaces=marketplaces,
            product=subject.product or "",
            products=products,
            report=grain(query.fields),
            start=spec.dates.start_date,
            end=spec.dates.end_date,
            created_at=now,
            name=None,
            configuration=msgspec.to_builtins(spec.reports[0]),
        )
        self._ads.schedule(report)
        self._build_parts(report, query, accounts)
        self._ads.reports[report.id] = report
        self._subjects[report.id] = subject
        for index in range(len(report.parts)):
            self._storage.put(_key(report, index), subject, partial(self._ads.read_part, report.id, index))
        return report

    def _count_against_limits(self, client_id: str, now: datetime) -> None:
        running = sum(
            isinstance(each, AdsReportV1)
            and each.client_id == client_id
            and each.status(now) in ("PENDING", "PROCESSING")
            for each in list(self._ads.reports.values())
        )
        if running >= self._ads.v1.running_limit:
            raise throttle_error("Too many reports are running for this client")
        if sum(now - at < timedelta(days=1) for at in self._created[client_id]) >= self._ads.v1.daily_limit:
            raise throttle_error("This client has reached its daily number of reports")
        self._created[client_id].append(now)

    def _build_parts(self, report: AdsReportV1, query: Query, accounts: list[AdvertiserAccount]) -> None:
        ads, options = self._ads, self._ads.v1
        report.warnings = options.warn(report) if options.warn else {}
        redacted = [name for name, codes in report.warnings.items() if "NO_PERMISSION" in codes]
        table = rows.sum_by_dimensions(query, rows.row_inputs(ads, report, accounts))
        table = rows.blank_missing_values(rows.split_rows(table, options.split_every), redacted)
        if ads.edit_rows:
            table = ads.edit_rows(report, table)
        if options.row_limit is not None and len(table) > options.row_limit:
            report.fails = report.too_large = True
        if not report.fails:
            report.parts = rows.encode_parts(
                table, query.fields, report.configuration["format"], options.rows_per_part
            )

    def _find(self, request: Request, credentials: Credentials) -> AdsReportV1:
        report_id = parse_body(request, _ReportIds).report_ids[0]
        report = self._ads.reports.get(report_id)
        if (
            not isinstance(report, AdsReportV1)
            or report.client_id != credentials.client_id
            or not self._accounts.visible(request).keys() >= set(report.advertiser_accounts)
        ):
            raise numbered_error(404001, f"report {report_id} was not found")
        return report

    def _delete(self, request: Request, credentials: Credentials) -> AdsReportV1:
        report = self._find(request, credentials)
        del self._ads.reports[report.id]
        return report

    def _to_json(self, request: Request, report: AdsReportV1, status: str) -> dict[str, object]:
        ended_at = report.ready_at if status in ("COMPLETED", "FAILED") else None
        body = {
            **self._ads.v1.optional(
                lists=["completedReportParts", "warnings"],
                values=["completedDateTime", "failureCode", "failureReason"],
            ),
            **report.configuration,
            "reportId": report.id,
            "status": status,
            "creationDateTime": timestamp(report.created_at),
            "lastUpdatedDateTime": timestamp(ended_at or report.created_at),
        }
        if status == "FAILED":
            code = "002" if report.too_large else "001"
            body.update(failureCode=code, failureReason=_FAILURES[code])
        if status == "COMPLETED":
            body["completedDateTime"] = body["lastUpdatedDateTime"]
            if report.parts:
                body["completedReportParts"] = [
                    self._part_link(request, report, index) for index in range(len(report.parts))
                ]
            if report.warnings:
                body["warnings"] = [
                    {"field": name, "warningCodes": codes} for name, codes in report.warnings.items()
                ]
        return body

    def _part_link(self, request: Request, report: AdsReportV1, index: int) -> dict[str, object]:
        url, ends_at = self._storage.link(request, _key(report, index), _LINK_LIFE)
        size = len(report.parts[index])
        return {"url": url, "urlExpirationDateTime": timestamp(ends_at), "sizeInBytes": size}


def _marketplaces(accounts: list[AdvertiserAccount]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(profile.marketplace for each in accounts for profile in each.profiles))


def _sole_value(values: Collection[str]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def _key(report: AdsReportV1, index: int) -> str:
    extension = "csv" if report.configuration["format"].endswith("CSV") else "json.gz"
    return f"unified-report-storage/{report.id}/part-{index:05}.{extension}"

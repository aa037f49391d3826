"""Reporting v3: create a report, poll its status, delete it."""

from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any

import msgspec

from ...storage import Storage
from ...wire import Answer, Operation, Refusal, Request, Subject, gzip_json, json_answer, timestamp
from ...world import World
from ..access import ADS_PATH, Access, bad_request, error
from ..entities import Profile
from ..state import Ads, AdsReport
from .report_types import AD_PRODUCTS
from .request import build_rows, check_dates, find_report_type, parse_request

_REPORTS = ADS_PATH + "/reporting/reports"
_MEDIA_TYPES = ("application/vnd.createasyncreportrequest.v3+json", "application/json")
_LINK_LIFE = timedelta(seconds=3600)
_FAILURE = "Report generation failed due to an internal error. Please retry"


class ReportingV3:
    def __init__(self, world: World, ads: Ads, access: Access, storage: Storage) -> None:
        self._world = world
        self._ads = ads
        self._access = access
        self._storage = storage
        # Kept after a report is deleted, so that later calls about it are still logged with its product.
        self._products: dict[str, str] = {}

    def operations(self) -> list[Operation]:
        return [
            Operation("create_report", "POST", _REPORTS, self._subject, self._create, error),
            Operation("get_report", "GET", _REPORTS + "/{id}", self._subject, self._get, error),
            Operation("delete_report", "DELETE", _REPORTS + "/{id}", self._subject, self._delete, error),
        ]

    def _subject(self, request: Request) -> Subject:
        match request.json:
            case {"configuration": {"adProduct": str(name)}}:
                product = AD_PRODUCTS.get(name)
            case _:
                product = self._products.get(request.params.get("id", ""))
        return replace(self._access.subject(request), product=product)

    def _create(self, request: Request) -> Answer:
        profile, now = self._access.profile(request), self._world.now()
        if request.media_type not in _MEDIA_TYPES:
            raise bad_request(f"Content-Type must be {_MEDIA_TYPES[0]}")
        spec = parse_request(request.json)
        kind = find_report_type(spec.configuration)
        self._check_eligible(profile, kind.product)
        check_dates(spec, kind, profile.store, now)
        report = AdsReport(
            id=self._world.uuid(),
            account=profile.account,
            profile_id=profile.profile_id,
            marketplace=profile.marketplace,
            product=kind.product,
            report=kind.grain,
            start=spec.start_date,
            end=spec.end_date,
            created_at=now,
            name=spec.name,
            configuration=msgspec.to_builtins(spec.configuration),
        )
        self._check_not_duplicate(report)
        activity = self._ads.activity(profile, kind.product, kind.grain, report.start, report.end, now)
        self._enqueue(report, build_rows(spec, kind, activity))
        return json_answer(self._to_json(report))

    def _check_eligible(self, profile: Profile, product: str) -> None:
        refusal = self._ads.ineligible.get((profile.marketplace, product))
        if refusal == "400" or profile.type == "agency":
            raise bad_request("Invalid Advertiser or Marketplace ID.")
        if refusal == "401":
            raise Refusal(error(401, f"Not authorized to access scope {profile.profile_id}"))

    def _check_not_duplicate(self, report: AdsReport) -> None:
        for other in list(self._ads.reports.values()):
            if (
                other.profile_id == report.profile_id
                and (other.start, other.end, other.configuration)
                == (report.start, report.end, report.configuration)
                and other.status(report.created_at) in ("PENDING", "PROCESSING")
            ):
                raise Refusal(error(425, f"The Request is a duplicate of : {other.id}"))

    def _enqueue(self, report: AdsReport, rows: list[dict[str, Any]]) -> None:
        ads = self._ads
        ads.schedule(report)
        if ads.edit_rows:
            rows = ads.edit_rows(report, rows)
        report.parts = [gzip_json(rows)]
        ads.reports[report.id] = report
        self._products[report.id] = report.product
        subject = Subject(report.account, report.marketplace, report.product)
        self._storage.put(_key(report), subject, partial(ads.read_part, report.id, 0))

    def _find(self, request: Request) -> AdsReport:
        profile = self._access.profile(request)
        report = self._ads.reports.get(request.params["id"])
        if report is None or report.profile_id != profile.profile_id:
            raise Refusal(error(404, "Report not found"))
        return report

    def _get(self, request: Request) -> Answer:
        report = self._find(request)
        body, status = self._to_json(report), report.status(self._world.now())
        body["status"] = status
        if report.ready_at and status in ("COMPLETED", "FAILED"):
            body["updatedAt"] = timestamp(report.ready_at)
        if status == "FAILED":
            body["failureReason"] = _FAILURE
        if status == "COMPLETED":
            url, expires_at = self._storage.link(request, _key(report), _LINK_LIFE)
            body.update(
                generatedAt=body["updatedAt"],
                fileSize=len(report.parts[0]),
                url=url,
                urlExpiresAt=timestamp(expires_at),
            )
        return json_answer(body)

    def _delete(self, request: Request) -> Answer:
        report = self._find(request)
        del self._ads.reports[report.id]
        return json_answer({"code": "200", "detail": "Report deleted", "reportId": report.id})

    @staticmethod
    def _to_json(report: AdsReport) -> dict[str, Any]:
        """The report as it stood when it was created."""
        return {
            "reportId": report.id,
            "status": "PENDING",
            "name": report.name,
            "startDate": report.start,
            "endDate": report.end,
            "configuration": report.configuration,
            "createdAt": timestamp(report.created_at),
            "updatedAt": timestamp(report.created_at),
            **dict.fromkeys(("generatedAt", "fileSize", "url", "urlExpiresAt", "failureReason")),
        }


def _key(report: AdsReport) -> str:
    return f"offline-report-storage/{report.id}/report-{report.id}.json.gz"

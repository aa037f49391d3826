"""Validates a request for a v3 report, and builds the rows that it asks for."""

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

import msgspec

from ...world import Marketplace
from ..access import bad_request
from ..figures import Activity, Window
from ..state import Row
from .metrics import metric
from .report_types import AD_PRODUCTS, DIMENSIONS, OTHER_GROUPINGS, REPORT_TYPES, ReportType

_Names = Annotated[list[str], msgspec.Meta(min_length=1)]


class Filter(msgspec.Struct, frozen=True):
    field: str
    values: _Names


class Configuration(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    ad_product: str
    report_type_id: str
    group_by: _Names
    columns: _Names
    time_unit: Literal["DAILY", "SUMMARY"]
    format: Literal["GZIP_JSON"]
    filters: list[Filter] | None = None


class ReportRequest(msgspec.Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    start_date: date
    end_date: date
    configuration: Configuration
    name: str | None = None


def parse_request(body: object) -> ReportRequest:
    try:
        return msgspec.convert(body, ReportRequest)
    except msgspec.ValidationError as problem:
        raise bad_request(f"Invalid request body: {problem}") from None


def _format_list(names: Iterable[str]) -> str:
    return f"({', '.join(names)})"


def _check_names(field: str, given: Iterable[str], allowed: Iterable[str]) -> None:
    known = dict.fromkeys(allowed)
    if invalid := [name for name in given if name not in known]:
        raise bad_request(
            f"configuration {field} includes invalid values: {_format_list(invalid)}. "
            f"Allowed values: {_format_list(known)}"
        )


def find_report_type(config: Configuration) -> ReportType:
    _check_names("adProduct", [config.ad_product], AD_PRODUCTS)
    kinds = [
        kind for kind in (*REPORT_TYPES, *OTHER_GROUPINGS) if kind.product == AD_PRODUCTS[config.ad_product]
    ]
    _check_names("reportTypeId", [config.report_type_id], (kind.id for kind in kinds))
    groupings = {", ".join(sorted(kind.group_by)): kind for kind in kinds if kind.id == config.report_type_id}
    grouping = ", ".join(sorted(config.group_by))
    if grouping not in groupings:
        allowed = " or ".join(f"({each})" for each in groupings)
        raise bad_request(
            f"configuration groupBy includes invalid values: ({grouping}). Allowed values: {allowed}"
        )
    kind = groupings[grouping]
    _check_names("columns", config.columns, kind.columns)
    for column in ("startDate", "endDate") if config.time_unit == "DAILY" else ("date",):
        if column in config.columns:
            raise bad_request(f"configuration {column} is not a supported column for this time unit")
    if invalid := [each.field for each in config.filters or () if each.field not in kind.filters]:
        raise bad_request(
            f"configuration filters includes fields: {_format_list(invalid)} which are invalid for groupBys: "
            f"{grouping}. Allowed fields: {_format_list(kind.filters)}"
        )
    return kind


def check_dates(spec: ReportRequest, kind: ReportType, store: Marketplace, now: datetime) -> None:
    start, end = spec.start_date, spec.end_date
    if start > end:
        raise bad_request(f"startDate ({start}) must be equal to or before endDate ({end})")
    # Amazon does not say whether today is the day in UTC or the profile's. The later is the stricter for retention,
    # and Airbyte's connector ends most reports on the day in UTC, also for a profile that has not reached it.
    today = max(now.date(), store.day(now))
    if end > today:
        raise bad_request(f"endDate ({end}) must not be in the future")
    if (days := (end - start).days) > kind.range_days:
        raise bad_request(
            f"startDate to endDate range ({days} days) must not exceed maximum range ({kind.range_days} days)"
        )
    oldest = today - timedelta(kind.retention_days)
    if start < oldest:
        raise bad_request(
            f"startDate ({start}) must be equal to or after report type data retention start date ({oldest})"
        )


def build_rows(spec: ReportRequest, kind: ReportType, activity: Iterable[Activity]) -> list[Row]:
    config = spec.configuration
    groups: dict[object, list[Activity]] = {}
    for each in activity:
        if all(DIMENSIONS[rule.field](each) in rule.values for rule in config.filters or ()):
            groups.setdefault(each.part if config.time_unit == "SUMMARY" else len(groups), []).append(each)
    columns = {name: _column(name, spec, kind) for name in config.columns}
    return [{name: read(group) for name, read in columns.items()} for group in groups.values()]


def _column(name: str, spec: ReportRequest, kind: ReportType) -> Callable[[list[Activity]], object]:
    if day := {"startDate": spec.start_date, "endDate": spec.end_date}.get(name):
        return lambda _: day.isoformat()
    if dimension := DIMENSIONS.get(name):
        return lambda group: dimension(group[0])
    stem, *days = re.split(r"(\d+)d$", name)
    window = Window[f"CLICK_{days[0]}"] if days and kind.product == "SP" else Window.CLICK_OR_VIEW_14
    return lambda group: metric(stem, [(each, window) for each in group])

"""Validates a request for a v3 report, and builds the rows that it asks for."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import Annotated, Literal

import msgspec

from ...world import Marketplace
from ..access import bad_request
from ..figures import Activity
from ..state import Row
from .report_types import AD_PRODUCTS, DIMENSIONS, METRICS, REPORT_TYPES, Reader, ReportType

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
    kinds = [kind for kind in REPORT_TYPES if kind.product == AD_PRODUCTS[config.ad_product]]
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
    if end > store.day(now):
        raise bad_request(f"endDate ({end}) must not be in the future")
    if (days := (end - start).days) > kind.range_days:
        raise bad_request(
            f"startDate to endDate range ({days} days) must not exceed maximum range ({kind.range_days} days)"
        )
    # Amazon does not say whether retention counts from today in UTC or for the profile. We use the stricter.
    oldest = max(now.date(), store.day(now)) - timedelta(kind.retention_days)
    if start < oldest:
        raise bad_request(
            f"startDate ({start}) must be equal to or after report type data retention start date ({oldest})"
        )


def build_rows(spec: ReportRequest, kind: ReportType, activity: Iterable[Activity]) -> list[Row]:
    config, metrics = spec.configuration, METRICS[kind.product]
    readers: dict[str, Reader] = {
        **DIMENSIONS,
        **metrics,
        "startDate": lambda _: spec.start_date.isoformat(),
        "endDate": lambda _: spec.end_date.isoformat(),
    }
    columns = [(name, readers[name]) for name in config.columns]
    summed = metrics.keys() & set(config.columns)
    found: dict[object, Row] = {}
    for each in activity:
        if config.filters and any(readers[rule.field](each) not in rule.values for rule in config.filters):
            continue
        row: Row = {name: read(each) for name, read in columns}
        first = found.setdefault(each.part if config.time_unit == "SUMMARY" else len(found), row)
        if first is not row:
            first.update({name: first[name] + row[name] for name in summed})
    return list(found.values())

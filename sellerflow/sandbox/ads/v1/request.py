"""A request for a v1 report, and the checks that it must pass."""

import re
from collections import Counter
from collections.abc import Iterator
from datetime import date
from typing import Annotated

from dateutil.relativedelta import relativedelta
from msgspec import Meta, field

from .calls import MALFORMED, Body, numbered_error
from .fields import DIMENSIONS, LEVELS_OF_DETAIL, METRICS, PRODUCT, PRODUCT_NAMES, REQUIRES

FORMATS = ("CSV", "GZIP_JSON", "PARTITIONED_CSV", "PARTITIONED_GZIP_JSON")
EXACTLY_ONE = Meta(min_length=1, max_length=1)
_FIELD_ID = re.compile(r"[a-zA-Z0-9]+\.[a-zA-Z0-9]+")
_MAX_ACCOUNTS = 5
_MAX_DAYS = 120
_YEARS_KEPT = 2
_PRODUCT_CONSTANTS = {code: name.upper().replace(" ", "_") for code, name in PRODUCT_NAMES.items()}

Problem = tuple[int, str]


class Comparison(Body):
    negated: bool = field(name="not")
    field: str
    comparison_operator: str
    values: Annotated[list[str], Meta(min_length=1, max_length=2000)]

    def passes(self, value: object) -> bool:
        return (value in self.values) != self.negated


class _All(Body):
    filters: Annotated[list["_Filter"], Meta(min_length=1, max_length=10)]


class _Filter(Body):
    on: Comparison | None = None
    all_of: _All | None = field(name="and", default=None)

    def __post_init__(self) -> None:
        if (self.on is None) == (self.all_of is None):
            raise ValueError("a filter holds exactly one of `on` and `and`")

    def comparisons(self) -> Iterator[Comparison]:
        if self.on:
            yield self.on
        for each in self.all_of.filters if self.all_of else ():
            yield from each.comparisons()


class Query(Body):
    fields: Annotated[list[str], Meta(min_length=1, max_length=1000)]
    filter: _Filter | None = None

    def comparisons(self) -> list[Comparison]:
        return list(self.filter.comparisons()) if self.filter else []

    def products(self, spelling: str) -> tuple[str, ...]:
        """The ad products that pass the filter. A value that is not in the given spelling matches nothing."""
        rules = [each for each in self.comparisons() if each.field == PRODUCT]
        names = PRODUCT_NAMES if spelling == "words" else _PRODUCT_CONSTANTS
        return tuple(code for code, name in names.items() if all(rule.passes(name) for rule in rules))


class _Dates(Body):
    start_date: date
    end_date: date


class _Period(Body):
    date_period: _Dates


class _ReportDefinition(Body):
    format: str
    periods: Annotated[list[_Period], EXACTLY_ONE]
    query: Query
    currency_of_view: Annotated[str, Meta(pattern="^[A-Z]{3}$")] | None = None


class _Account(Body):
    advertiser_account_id: str


class ReportRequest(Body):
    access_requested_accounts: Annotated[list[_Account], Meta(min_length=1)]
    reports: Annotated[list[_ReportDefinition], EXACTLY_ONE]

    @property
    def account_ids(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.advertiser_account_id for each in self.access_requested_accounts))

    @property
    def dates(self) -> _Dates:
        return self.reports[0].periods[0].date_period


def check_request(spec: ReportRequest, today: date) -> None:
    definition = spec.reports[0]
    problems = [
        *_field_problems(definition.query.fields),
        *_filter_problems(definition.query),
        *_date_problems(spec.dates.start_date, spec.dates.end_date, today),
    ]
    if definition.format not in FORMATS:
        problems.append((400017, f"format {definition.format} is not supported"))
    if len(spec.account_ids) > _MAX_ACCOUNTS:
        problems.append((400019, f"a report may cover at most {_MAX_ACCOUNTS} accounts"))
    if len(problems) > 1:
        raise numbered_error(400100, "; ".join(f"{code}: {text}" for code, text in problems))
    if problems:
        raise numbered_error(*problems[0])


def _field_problems(fields: list[str]) -> Iterator[Problem]:
    for name, count in Counter(fields).items():
        if count > 1:
            yield 400011, f"field {name} is repeated"
        if not _FIELD_ID.fullmatch(name):
            yield 400013, f"field {name} is not in a valid format"
        elif name not in REQUIRES:
            yield 400005, f"field {name} is unknown"
        elif absent := ", ".join(each for each in REQUIRES[name] if each not in fields):
            yield 400006, f"field {name} cannot be used without also including fields: ({absent})"
    if "metric.totalCost" in fields and "convertedProduct.id" in fields:
        yield 400004, "fields metric.totalCost and convertedProduct.id cannot be used together"
    if METRICS.keys().isdisjoint(fields):
        yield 400014, "at least one metric is required"
    if LEVELS_OF_DETAIL.isdisjoint(fields):
        yield 400015, "at least one level-of-detail dimension is required"
    if "date.value" not in fields:
        yield 400016, "a time dimension is required"


def _filter_problems(query: Query) -> Iterator[Problem]:
    for comparison in query.comparisons():
        if comparison.field not in REQUIRES:
            yield 400020, f"filter field {comparison.field} is unknown"
        elif comparison.field not in DIMENSIONS:
            yield 400021, f"field {comparison.field} cannot be filtered on"
        if comparison.comparison_operator not in ("EQUALS", "IN"):
            yield 400022, f"comparison operator {comparison.comparison_operator} is not supported"
        elif comparison.comparison_operator == "EQUALS" and len(comparison.values) > 1:
            yield 400023, "EQUALS takes exactly one value"


def _date_problems(start: date, end: date, today: date) -> Iterator[Problem]:
    if start > end:
        yield 400007, f"startDate {start} is after endDate {end}"
    if end > today:
        yield 400009, f"endDate {end} is in the future"
    if start < today - relativedelta(years=_YEARS_KEPT):
        yield 400025, f"startDate {start} is beyond the look-back of date.value"
    if (end - start).days >= _MAX_DAYS:
        yield MALFORMED, f"a period may hold at most {_MAX_DAYS} days"

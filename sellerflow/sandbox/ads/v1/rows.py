"""The rows of a v1 report, and the files that carry them."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import cycle
from math import ceil

from ...wire import gzip_json
from ..figures import Activity, Window, console_window
from ..state import Ads, AdsReportV1, Row
from ..v3.metrics import RATIOS, metric
from .accounts import AdvertiserAccount
from .fields import DIMENSIONS, METRICS, PRODUCT, RowInput
from .request import Query

_MAX_PARTS = 100
_ADDITIVE = METRICS.keys() - {f"metric.{name}" for name in RATIOS}


def row_inputs(ads: Ads, report: AdsReportV1, accounts: Iterable[AdvertiserAccount]) -> Iterator[RowInput]:
    profiles = [
        (account.id, profile)
        for account in accounts
        for profile in account.profiles
        if profile.marketplace not in ads.v1.absent_countries
    ]
    grain = report.report
    for account_id, profile in profiles:
        for product in report.products:
            for row in ads.activity(profile, product, grain, report.start, report.end, report.created_at):
                yield RowInput(account_id, profile, product, row)
    if "DSP" in report.products:
        for account_id, profile in profiles[: ads.v1.dsp_rows]:
            yield RowInput(account_id, profile, "DSP", ads.dsp_activity(profile, grain, report.start))


def sum_by_dimensions(query: Query, found: Iterable[RowInput]) -> list[Row]:
    """One row for each combination of the dimensions asked for."""
    dimensions = {name: DIMENSIONS[name] for name in query.fields if name in DIMENSIONS}
    metrics = {name: name.removeprefix("metric.") for name in query.fields if name in METRICS}
    rules = [rule for rule in query.comparisons() if rule.field != PRODUCT]
    groups: dict[tuple[object, ...], list[tuple[Activity, Window]]] = {}
    for row_input in found:
        if all(rule.passes(DIMENSIONS[rule.field].value(row_input)) for rule in rules):
            key = tuple(field.value(row_input) for field in dimensions.values())
            window = console_window(row_input.profile, row_input.product)
            groups.setdefault(key, []).append((row_input.activity, window))
    return [
        dict(zip(dimensions, key, strict=True))
        | {name: metric(stem, group) for name, stem in metrics.items()}
        for key, group in groups.items()
    ]


def split_rows(rows: list[Row], every: int | None) -> list[Row]:
    """Split every nth row into two that add up to it. The second goes last, so it may be in another part."""
    remainders = []
    for row in rows[::every] if every else ():
        remainder = dict(row)
        for name in row.keys() & _ADDITIVE:
            total = row[name]
            row[name] = (total / 3).quantize(total) if isinstance(total, Decimal) else total // 3
            remainder[name] = total - row[name]
        remainders.append(remainder)
    return rows + remainders


def blank_missing_values(rows: list[Row], redacted: Collection[str]) -> list[Row]:
    """Write missing and redacted values as null in one row and as an empty string in the next."""
    return [
        {name: blank if value is None or name in redacted else value for name, value in row.items()}
        for row, blank in zip(rows, cycle((None, "")))
    ]


def encode_parts(rows: list[Row], fields: Sequence[str], format: str, rows_per_part: int) -> list[bytes]:
    size = max(rows_per_part, ceil(len(rows) / _MAX_PARTS))
    chunks = (rows[start : start + size] for start in range(0, len(rows), size))
    if format.endswith("CSV"):
        return [_csv(chunk, fields) for chunk in chunks]
    return [gzip_json(chunk) for chunk in chunks]


def _csv(rows: list[Row], fields: Sequence[str]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, fields)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")

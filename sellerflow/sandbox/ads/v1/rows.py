"""The rows of a v1 report, and the files that carry them."""

import csv
import gzip
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import cycle
from math import ceil

from ...wire import encode
from ..entities import campaign, parts
from ..figures import Activity, Window
from ..report import ReportV1
from ..state import Ads, Row
from .accounts import AdvertiserAccount
from .fields import DIMENSIONS, METRICS, PRODUCT, Source
from .order import Query

_MAX_PARTS = 100


def sources(ads: Ads, report: ReportV1, accounts: Iterable[AdvertiserAccount], seed: int) -> Iterator[Source]:
    held = [
        (account.id, profile)
        for account in accounts
        for profile in account.profiles
        if profile.marketplace not in ads.v1.absent_countries
    ]
    grain = report.report
    for account_id, profile in held:
        for product in report.products:
            for row in ads.activity(profile, product, grain, report.start, report.end, report.created_at):
                yield Source(account_id, profile, product, row)
    if "DSP" in report.products:
        for account_id, profile in held[: ads.v1.dsp_rows]:
            whole = campaign(seed, profile.profile_id, profile.store.dollar, "DSP", 0)
            traffic = (0, 0, 0) if grain == "purchased_products" else (9000, whole.clicks, whole.budget)
            row = Activity(report.start, parts(whole, grain)[0], profile.store, *traffic, (3,) * len(Window))
            yield Source(account_id, profile, "DSP", row)


def summed(query: Query, found: Iterable[Source]) -> list[Row]:
    """One row for each combination of the dimensions asked for."""
    dimensions = {name: DIMENSIONS[name] for name in query.fields if name in DIMENSIONS}
    metrics = {name: METRICS[name] for name in query.fields if name in METRICS}
    tests = [test for test in query.comparisons() if test.field != PRODUCT]
    rows: dict[tuple[object, ...], Row] = {}
    for source in found:
        if all(test.passes(DIMENSIONS[test.field].value(source)) for test in tests):
            key = tuple(field.value(source) for field in dimensions.values())
            row = rows.setdefault(key, dict(zip(dimensions, key, strict=True)))
            for name, field in metrics.items():
                row[name] = row.get(name, 0) + field.read(source)
    return list(rows.values())


def split(rows: list[Row], every: int | None) -> list[Row]:
    """Some rows as two that add up. The second goes last, so it may land in another part."""
    rests = []
    for row in rows[::every] if every else ():
        rest = dict(row)
        for name in row.keys() & METRICS.keys():
            whole = row[name]
            row[name] = (whole / 3).quantize(whole) if isinstance(whole, Decimal) else whole // 3
            rest[name] = whole - row[name]
        rests.append(rest)
    return rows + rests


def blanked(rows: list[Row], redacted: Collection[str]) -> list[Row]:
    """Missing and redacted values, as null in one row and an empty string in the next."""
    return [
        {name: blank if value is None or name in redacted else value for name, value in row.items()}
        for row, blank in zip(rows, cycle((None, "")))
    ]


def files(rows: list[Row], fields: Sequence[str], format: str, rows_per_part: int) -> list[bytes]:
    size = max(rows_per_part, ceil(len(rows) / _MAX_PARTS))
    shares = (rows[start : start + size] for start in range(0, len(rows), size))
    if format.endswith("CSV"):
        return [_csv(share, fields) for share in shares]
    return [gzip.compress(encode(share), compresslevel=1, mtime=0) for share in shares]


def _csv(rows: list[Row], fields: Sequence[str]) -> bytes:
    text = io.StringIO()
    writer = csv.DictWriter(text, fields)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")

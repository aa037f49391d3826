"""A requested report, as hooks and tests see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any

_MAX_PROCESSING_TIME = timedelta(seconds=20)


@dataclass(eq=False)
class AdsReport:
    id: str
    account: str
    profile_id: str
    marketplace: str
    product: str
    report: str
    """The report's level of detail: a key of `GRAINS`."""
    start: date
    end: date
    created_at: datetime
    name: str | None
    configuration: dict[str, Any]
    ready_at: datetime | None = None
    fails: bool = False
    parts: list[bytes] = field(default_factory=list, repr=False)
    """Its files. A v3 report has exactly one."""

    def status(self, at: datetime) -> str:
        if self.ready_at is None:
            return "PENDING"
        if at >= self.ready_at:
            return "FAILED" if self.fails else "COMPLETED"
        processing_time = min(_MAX_PROCESSING_TIME, (self.ready_at - self.created_at) / 10)
        return "PENDING" if at < self.ready_at - processing_time else "PROCESSING"


@dataclass(eq=False, kw_only=True)
class AdsReportV1(AdsReport):
    """`marketplace` and `product` are empty if the report covers several. `profile_id` is always empty."""

    client_id: str
    advertiser_accounts: tuple[str, ...]
    marketplaces: tuple[str, ...]
    products: tuple[str, ...]
    too_large: bool = False
    warnings: Mapping[str, Sequence[str]] = field(default_factory=dict)

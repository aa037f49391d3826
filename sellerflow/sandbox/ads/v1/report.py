"""A v1 report, as hooks and tests see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..state import Report


@dataclass(eq=False, kw_only=True)
class ReportV1(Report):
    """`marketplace` and `product` are empty where it covers several, and `profile_id` always is."""

    client_id: str
    advertiser_accounts: tuple[str, ...]
    marketplaces: tuple[str, ...]
    products: tuple[str, ...]
    too_large: bool = False
    warnings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    parts: list[bytes] = field(default_factory=list, repr=False)

"""The streams that a source pulls, and the rule that a seller's rows are stored under one name."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime

from sellerflow.errors import SettingsError
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.coverage import Coverage, SourceKey, read_coverage, register


@dataclass(frozen=True)
class Stream:
    """What one pull reads."""

    account: str
    """Empty for a source that belongs to no account."""
    report: str
    coverage: Coverage
    first_name: str
    """The account name under which this seller's rows were first stored."""

    @property
    def id(self) -> int:
        return self.coverage.source_id

    def refuse_second_name(self, rows: str) -> None:
        """`rows` says what the source stores, in the plural."""
        if (first := self.first_name) != (name := self.account):
            raise SettingsError(
                f"accounts.{name}: this seller's {rows} are stored under the name {first}, "
                f"and a second name would count them twice. Run `sellerflow accounts rename {first} {name}`, "
                f"or call the account {first} again"
            )


async def open_streams(
    warehouse: Warehouse, kind: str, keys: Sequence[SourceKey], oldest: date, now: datetime
) -> list[Stream]:
    """The streams of these keys. New ones are registered, and tracked from `oldest`."""
    if not keys:
        return []
    await register(warehouse, kind, dict.fromkeys(keys, oldest), now)
    known = await read_coverage(warehouse, kind)
    first_names = {key.product: key.owner for key in sorted(known, key=lambda key: -known[key].source_id)}
    return [Stream(key.owner, key.report, known[key], first_names[key.product]) for key in keys]

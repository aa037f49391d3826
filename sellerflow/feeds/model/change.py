"""What a row of input asks for, and the snapshot that it is part of."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import msgspec

Kind = Literal["inventory", "price", "listing"]

LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
"""The `earliest` of a value whose age is unknown."""


class Change(NamedTuple):
    row: int
    """The row number, as the user sees it in the file."""
    sku: str
    marketplace: str | None
    """A country code. None only for stock that names no store."""
    as_of: datetime
    """When the values were true. If that is not certain, the latest time at which they can have been."""
    values: dict[str, Any]
    """Only the fields given, normalised so that equal values compare equal. None clears a field."""
    earliest: datetime | None = None
    """If `as_of` is not certain, the earliest that it can be."""


class Prices(NamedTuple):
    """A snapshot's changes of price, as columns of text. They are lists, or Arrow's columns from `files.columns`."""

    marketplaces: Sequence[str]
    skus: Sequence[str]
    values: Sequence[str]
    as_ofs: Sequence[str]

    @staticmethod
    def time(as_of: datetime) -> str:
        """One text for each instant. The texts sort as the times do."""
        return as_of.astimezone(UTC).isoformat(timespec="microseconds")

    @staticmethod
    def json(values: Mapping[str, Any]) -> str:
        """A change's values as Postgres prints them, with the shortest name first, but without spaces."""
        if len(values) > 1:
            values = {name: values[name] for name in sorted(sorted(values), key=len)}
        return msgspec.json.encode(values).decode()


@dataclass
class Snapshot:
    """The content of a file, a query or a caller's rows at one time. Nothing is opened until `changes` is iterated."""

    origin: str
    """The file's name, or a few words for rows. `feeds explain` shows it."""
    changes: Iterator[Change] = field(default_factory=lambda: iter(()))
    by_column: Iterator[Prices] = field(default_factory=lambda: iter(()))
    """A quicker way than `changes`, for a large and plain price file. It yields once or never.

    If it yields, `changes` yields nothing, but must still be read to its end.
    """

    # From the database. `record` sets these before it reads the first change.
    former_marketplaces: frozenset[str] = frozenset()
    """Marketplaces that were removed from the account. Their rows are skipped."""
    future_times: Mapping[datetime, datetime] = field(default_factory=dict)
    """File times that lay in the future, with when each was first seen. They are never trusted, even once past."""

    # What the reader found. These are complete once `changes` is exhausted.
    future_time: datetime | None = None
    """The file's modification time, if rows depend on it and it is in the future or among `future_times`."""
    skipped: int = 0
    """Rows that were left out on purpose."""
    notes: list[str] = field(default_factory=list)
    """Sentences for the user: which rows were left out and why, and anything else that they should know."""

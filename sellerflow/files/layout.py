"""The columns that a reader wants, and how they are found among a header's names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Any

from sellerflow.files import limits
from sellerflow.files.cells import is_blank, shown, squash
from sellerflow.files.problems import Problems

Row = tuple[int, Sequence[Any]]
"""A row's number as the user sees it, and its cells."""

RawRow = tuple[int, list[Any]]
"""A row with its cells still in the file's order."""

ABSENT = -1
"""The position of a column that the input lacks. Readers put a blank cell at the end of each row for it."""

_LIKENESS = 0.82


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, Sequence[str]]
    """Two or more columns, each with its other spellings. Case, spaces and punctuation never count."""
    required: Sequence[str]
    dates: Sequence[str] = ()
    unrelated: Sequence[str] = ()
    """Names that look like a misspelt column and are not."""

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {squash(name): column for column, others in self.columns.items() for name in (column, *others)}

    def column(self, name: object) -> str | None:
        return self._spellings.get(squash(name)) if isinstance(name, str) else None

    def found(self, names: Sequence[object]) -> set[str]:
        return {column for name in names[: limits.COLUMNS] if (column := self.column(name))}

    def is_header(self, names: Sequence[object]) -> bool:
        return self.found(names).issuperset(self.required)

    def locate(
        self, names: Sequence[object], row: int, problems: Problems, *, complete: bool = True
    ) -> list[int]:
        """Each column's position among the names. Raises if one is missing, doubled or misspelt."""
        if len(names) > limits.COLUMNS:
            problems.stop(row, f"there are more than {limits.COLUMNS:,} columns")
        before = len(problems)
        positions: dict[str, int] = {}
        for position, name in enumerate(names):
            if (column := self.column(name)) and positions.setdefault(column, position) != position:
                first = shown(names[positions[column]])
                problems.add(row, column, f"is there twice, as {first} and {shown(name)}; remove one")
        misspelt = self._misspelt(names, taken=set(positions))
        for column, name in misspelt.items():
            cause = f"{shown(name)} looks like a misspelling; correct it, or rename it to have it ignored"
            problems.add(row, column, cause)
        for column in self.required if complete else ():
            if column not in positions and column not in misspelt:
                present = ", ".join([shown(name) for name in names if not is_blank(name)][:12])
                problems.add(row, column, f"is missing; the columns are {present or 'none'}")
        if len(problems) > before:
            problems.raise_any()
        return [positions.get(column, ABSENT) for column in self.columns]

    def _misspelt(self, names: Sequence[object], taken: set[str]) -> dict[str, object]:
        unrelated = set(map(squash, self.unrelated))
        misspelt: dict[str, object] = {}
        for name in names:
            if isinstance(name, str) and not self.column(name) and squash(name) not in unrelated:
                for close in get_close_matches(squash(name), self._spellings, cutoff=_LIKENESS):
                    if self._spellings[close] not in taken:
                        misspelt.setdefault(self._spellings[close], name)
                        break
        return misspelt

"""The columns that a reader wants, and how they are found among a header's names."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple, Self

from sellerflow.errors import BadInput
from sellerflow.files import limits
from sellerflow.files.cells import is_blank, normalize_name, quote_cell
from sellerflow.files.numbers import split_currency
from sellerflow.files.problems import Problems
from sellerflow.files.templates import marketplace_id_in, plain_path

Row = tuple[int, Sequence[Any]]
"""A row's number as the user sees it, and its cells. If the input has qualifiers, their list is one more cell."""

RawRow = tuple[int, list[Any]]
"""A row with its cells still in the file's order."""

ABSENT = -1
"""The position of a column that the input lacks. Readers put a blank cell at the end of each row for it."""

CURRENCY, STORE = "currency", "store"
"""The qualifier meanings for a column whose name gives a currency or a marketplace, such as `Price (EUR)`."""

_MIN_SIMILARITY = 0.82
_MAX_NAME_LENGTH = 200


class Qualifier(NamedTuple):
    """A non-blank cell outside the layout's columns that changes what its row means, such as its currency."""

    meaning: str
    name: str
    """The name of its column, as the input spells it."""
    cell: object


@dataclass(frozen=True)
class Header:
    """Where a layout's columns are in one input."""

    positions: Sequence[int]
    qualifiers: Sequence[tuple[str, str, int]]
    """The meaning, name and position of each qualifier column."""

    def picker(self) -> Callable[[Sequence[Any]], Sequence[Any]]:
        pick = itemgetter(*self.positions)
        if not self.qualifiers:
            return pick
        return lambda cells: (
            *pick(cells),
            [
                Qualifier(meaning, name, cells[at])
                for meaning, name, at in self.qualifiers
                if not is_blank(cells[at])
            ],
        )


@dataclass(frozen=True)
class Layout:
    columns: Mapping[str, Sequence[str]]
    """Two or more columns, each with its other spellings. Case, spaces and punctuation are ignored."""
    required: Sequence[str]
    dates: Sequence[str] = ()
    unrelated: Sequence[str] = ()
    """Names that look like a misspelt column and are not."""
    fallbacks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Spellings that count only where the input has none of the usual ones. `*word*` matches within a name."""
    alternatives: Mapping[str, str] = field(default_factory=dict)
    """For a required column, another that will do in its place."""
    qualifiers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The names of the columns that change what a row means, by that meaning."""
    money: Sequence[str] = ()
    """The columns whose name may give a currency, as `Price (EUR)` does."""
    displayed_currency: bool = False
    """Whether a currency in a title, or in a workbook's number format, is passed on with the amounts."""
    chosen: Mapping[str, str] = field(default_factory=dict)
    """The user's own name for a column or a qualifier. An empty one says that the input has none."""
    skips: Callable[[Sequence[Any]], bool] = lambda _: False
    """Whether the reader will leave a row out, so that its faults do not matter."""

    def with_columns(self, columns: Mapping[str, str]) -> Self:
        """This layout with the user's names, as `--column OURS=THEIRS` gives them."""
        chosen: dict[str, str] = {}
        known = self._usual_names | {normalize_name(meaning): meaning for meaning in self.qualifiers}
        for given, theirs in columns.items():
            ours, theirs = known.get(normalize_name(given)), theirs.strip()
            if ours is None:
                names = ", ".join([*self.columns, *self.qualifiers])
                raise BadInput(
                    f"column {quote_cell(given)} is not one of {names}. In OURS=THEIRS, ours comes first"
                )
            if ours in chosen or (theirs and theirs in chosen.values()):
                raise BadInput(f"column {quote_cell(given if ours in chosen else theirs)} is mapped twice")
            if not theirs and ours in self.required and ours not in self.alternatives:
                raise BadInput(f"column {ours} is needed; write its name after the =")
            chosen[ours] = theirs
        return replace(self, chosen=chosen)

    @cached_property
    def _usual_names(self) -> dict[str, str]:
        return _index({column: (column, *others) for column, others in self.columns.items()})

    @cached_property
    def _fallback_names(self) -> dict[str, str]:
        return _index(self.fallbacks)

    @cached_property
    def _qualifier_names(self) -> dict[str, str]:
        return _index(self.qualifiers)

    @cached_property
    def _fragments(self) -> dict[str, str]:
        return _index(
            {each: [name for name in its if name[0] == "*"] for each, its in self.fallbacks.items()}
        )

    def _match(self, name: object) -> tuple[int, str] | None:
        """The rank of the match (lower is better), and the column or qualifier meaning that the name matches."""
        if not isinstance(name, str):
            return None
        word = normalize_name(name)
        # An exact name comes first, since punctuation is all that tells `Stock` from `Stock %`.
        chosen = [
            (int(theirs.casefold() != name.strip().casefold()), ours)
            for ours, theirs in self.chosen.items()
            if theirs and normalize_name(theirs) == word and (word or theirs == name.strip())
        ]
        if chosen:
            return min(chosen)
        if found := self._usual_names.get(word) or self._qualifier_names.get(word):
            return None if found in self.chosen else (2, found)
        found = self._fallback_names.get(normalize_name(plain_path(name)) if "[" in name else word) or next(
            (column for fragment, column in self._fragments.items() if fragment in word), None
        )
        if not found and self.money and (split := split_currency(name)):
            bare = normalize_name(split[0])
            amount = self._usual_names.get(bare) or self._fallback_names.get(bare)
            found = amount if amount in self.money else None
        return (3, found) if found and found not in self.chosen else None

    def column(self, name: object) -> str | None:
        match = self._match(name)
        return match[1] if match and match[1] in self.columns else None

    def columns_in(self, names: Sequence[object]) -> set[str]:
        return {column for name in names[: limits.MAX_COLUMNS] if (column := self.column(name))}

    def _missing_columns(self, names: Sequence[object]) -> list[str]:
        there = self.columns_in(names)
        if any(marketplace_id_in(str(name)) and self.column(name) for name in names[: limits.MAX_COLUMNS]):
            there.add("marketplace")
        return [each for each in self.required if there.isdisjoint((each, self.alternatives.get(each)))]

    def is_header(self, names: Sequence[object]) -> bool:
        return not self._missing_columns(names)

    def locate(
        self, names: Sequence[object], row: int, problems: Problems, *, complete: bool = True
    ) -> Header:
        """Find the columns among a header's names. Raises if one is missing, doubled or misspelt."""
        if len(names) > limits.MAX_COLUMNS:
            problems.stop(row, f"there are more than {limits.MAX_COLUMNS:,} columns")
        before = len(problems)
        matches = sorted((*match, at) for at, name in enumerate(names) if (match := self._match(name)))
        ranks: dict[str, int] = {}
        positions: dict[str, int] = {}
        qualifiers = []
        for rank, column, at in matches:
            name = str(names[at]).strip()
            best = ranks.setdefault(column, rank)
            if column in self.qualifiers:
                qualifiers.append((column, name, at))
            elif marketplace_id_in(name):
                qualifiers.append((STORE, name, at))
            elif rank != best:
                continue
            elif positions.setdefault(column, at) != at:
                both = f"{_quote_name(names[positions[column]])} and {_quote_name(name)}"
                problems.add(
                    row, column, f"is there twice, as {both}; remove one, or {_mapping_advice(column)}"
                )
            elif column in self.money and split_currency(name):
                qualifiers.append((CURRENCY, name, at))
        for column, misspelling in self._find_misspellings(names, taken={*ranks, *self.chosen}).items():
            fix = f"correct it, rename it to have it ignored, or {_mapping_advice(column)}"
            problems.add(row, column, f"{_quote_name(misspelling)} looks like a misspelling; {fix}")
        if complete:
            self._note_missing(names, set(ranks), row, problems)
        if len(problems) > before:
            problems.raise_any()
        return Header([positions.get(column, ABSENT) for column in self.columns], qualifiers)

    def _note_missing(self, names: Sequence[object], found: set[str], row: int, problems: Problems) -> None:
        unmet = {ours: theirs for ours, theirs in self.chosen.items() if theirs and ours not in found}
        missing = [column for column in self._missing_columns(names) if column not in unmet]
        for ours, theirs in unmet.items():
            problems.add(row, ours, f"is mapped to {_quote_name(theirs)}, which is missing")
        for column in missing:
            fix = (
                "if all rows are for one store, name it with --marketplace (in a feed source, marketplace)"
                if column == "marketplace"
                else f"if it has another name, or the header is in another language, {_mapping_advice(column)}"
            )
            problems.add(row, column, f"is missing; {fix}")
        if unmet or missing:
            present = ", ".join(_quote_name(name) for name in names if not is_blank(name))
            problems.add(row, None, f"the columns are {present or 'none'}")

    def _find_misspellings(self, names: Sequence[object], taken: set[str]) -> dict[str, object]:
        unrelated = {*map(normalize_name, self.unrelated), *self._usual_names}
        misspelt: dict[str, object] = {}
        for name in names:
            if isinstance(name, str) and not self._match(name) and normalize_name(name) not in unrelated:
                for close in get_close_matches(
                    normalize_name(name), self._usual_names, cutoff=_MIN_SIMILARITY
                ):
                    if self._usual_names[close] not in taken:
                        misspelt.setdefault(self._usual_names[close], name)
                        break
        return misspelt


def _index(spellings: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {normalize_name(name): column for column, names in spellings.items() for name in names}


def _quote_name(name: object) -> str:
    return quote_cell(name, _MAX_NAME_LENGTH)


def _mapping_advice(column: str) -> str:
    return f"name it with --column {column}=NAME (in a scheduled source, columns)"

"""What is wrong with an input, collected so that one attempt shows many faults."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn, TypeVar

from sellerflow.errors import BadInput

T = TypeVar("T")

_MAX_SHOWN = 20
_MAX_COLLECTED = 1000


@dataclass(frozen=True)
class Problem:
    row: int | None
    """None where the input as a whole is at fault."""
    column: str | None
    cause: str

    def __str__(self) -> str:
        place = [f"row {self.row}"] if self.row else []
        place += [f"column {self.column}"] if self.column else []
        return f"{', '.join(place)}: {self.cause}" if place else self.cause


class InputError(BadInput):
    """A file or a query's rows cannot be used."""

    def __init__(self, source: str, problems: Sequence[Problem]) -> None:
        super().__init__(source, problems)
        self.source = source
        self.problems = tuple(problems)

    def __str__(self) -> str:
        lines = [
            f"{self.source} cannot be used:",
            *(f"  {problem}" for problem in self.problems[:_MAX_SHOWN]),
        ]
        if (more := len(self.problems) - _MAX_SHOWN) > 0:
            lines.append(f"  and {'at least ' if len(self.problems) >= _MAX_COLLECTED else ''}{more} more")
        return "\n".join(lines)


class Problems:
    """The problems of one input. Reading goes on after each, until there are too many to be of use."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._found: list[Problem] = []

    def __len__(self) -> int:
        return len(self._found)

    def name_sheet(self, title: str) -> None:
        self._source += f" (sheet {title})"

    def add(self, row: int | None, column: str | None, cause: str) -> None:
        self._found.append(Problem(row, column, cause))
        if len(self._found) >= _MAX_COLLECTED:
            self.raise_any()

    def parse(self, row: int, column: str, parser: Callable[[object], T], cell: object) -> T | None:
        """The cell's value. If the parser refuses it, add the problem and return None."""
        try:
            return parser(cell)
        except ValueError as error:
            self.add(row, column, str(error))
            return None

    def stop(self, row: int | None, cause: str) -> NoReturn:
        """Raise at once, for a problem that makes the rest of the input unreadable."""
        raise InputError(self._source, [*self._found, Problem(row, None, cause)]) from None

    def raise_any(self) -> None:
        if self._found:
            raise InputError(self._source, self._found) from None

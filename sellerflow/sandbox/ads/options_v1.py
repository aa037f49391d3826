"""What a test may set about Reporting v1."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .entities import Profile
from .report import AdsReportV1


@dataclass(slots=True)
class V1Options:
    accounts: Literal["shared", "per_seller", "per_profile"] = "shared"
    extra_accounts: list[Sequence[Profile]] = field(default_factory=list)
    """Additional global accounts. Each lists profiles that already belong to another account."""
    accounts_per_page: int = 100
    empty_first_page: bool = True
    unused: Literal["null", "empty", "absent"] = "null"
    errors_in_envelope: bool = False
    running_limit: int = 1
    daily_limit: int = 100
    row_limit: int | None = None
    rows_per_part: int = 1000
    split_every: int | None = 7
    dsp_rows: int = 2
    absent_countries: set[str] = field(default_factory=set)
    filter_spelling: Literal["constant", "words"] = "constant"
    warn: Callable[[AdsReportV1], Mapping[str, Sequence[str]]] | None = None

    def optional(self, *, lists: Sequence[str] = (), values: Sequence[str] = ()) -> dict[str, object]:
        """The unused members of an answer, written as null, written as empty lists, or left out."""
        if self.unused == "null":
            return dict.fromkeys((*lists, *values))
        return {name: [] for name in lists if self.unused == "empty"}

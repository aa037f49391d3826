"""Group the verdicts that have the same reason, error and fix, so that one cause is shown as one problem."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sellerflow.core.text import sentence
from sellerflow.health.verdict import State, Verdict


@dataclass(frozen=True)
class Group:
    state: State
    reason: str
    last_error: str
    fix: str
    verdicts: tuple[Verdict, ...]

    @property
    def since(self) -> datetime | None:
        return min((verdict.since for verdict in self.verdicts if verdict.since), default=None)

    @property
    def sources(self) -> str:
        """Such as `ads eu DE, FR: SP campaigns, SB campaigns; ads na US: SP campaigns`."""
        subjects: dict[tuple[str, str], list[str]] = defaultdict(list)
        for verdict in self.verdicts:
            subjects[f"{verdict.kind} {verdict.account}".strip(), verdict.marketplace].append(verdict.subject)
        places: dict[tuple[str, str], list[str]] = defaultdict(list)
        for (owner, marketplace), names in subjects.items():
            places[owner, ", ".join(names)].append(marketplace)
        return "; ".join(
            f"{owner} {', '.join(filter(None, codes))}".strip() + f": {names}"
            for (owner, names), codes in places.items()
        )

    def __str__(self) -> str:
        error = f" Last error: {self.last_error.rstrip('.')}." if self.last_error else ""
        return " ".join(filter(None, (sentence(self.reason) + error, self.fix, f"({self.sources})")))


def group_problems(verdicts: Iterable[Verdict]) -> list[Group]:
    """Everything that is not healthy, the stale first."""
    found: dict[tuple[State, str, str, str], list[Verdict]] = defaultdict(list)
    for verdict in verdicts:
        if verdict.state is not State.HEALTHY:
            found[verdict.state, verdict.reason, verdict.last_error, verdict.fix].append(verdict)
    groups = [Group(*key, tuple(members)) for key, members in found.items()]
    return sorted(groups, key=lambda group: group.state is not State.STALE)

"""What a deploy did."""

from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Changes:
    made: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    """Names, by what was done and to which kind of thing."""
    kept: dict[str, list[str]] = field(default_factory=dict)
    """The keys that differ from the file because of an edit in the UI, by block."""
    restored: dict[str, list[str]] = field(default_factory=dict)
    """The keys that a save in the UI had erased or reset, and that were put back from the file, by block."""
    replaced: dict[str, list[str]] = field(default_factory=dict)
    """The keys whose edit in the UI gave way to a change in the file, by block."""
    warnings: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)
    """A line for each block that an edit in the UI has left unusable."""

    def add(self, verb: str, kind: str, name: str) -> None:
        self.made[verb, kind].append(name)

"""Count the rows that are skipped on purpose, and write the notes that tell the user."""

from collections import Counter, defaultdict

from sellerflow.core.text import counted
from sellerflow.feeds.model.change import Snapshot
from sellerflow.files.cells import quote_cell

_MAX_NAMED_SKUS = 10


class Skipped:
    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._skus: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def add(self, why: str, sku: object) -> None:
        """`why` follows the words "Skipped 2 rows"."""
        self._counts[why] += 1
        if len(skus := self._skus[why]) <= _MAX_NAMED_SKUS and sku is not None:
            skus[quote_cell(sku)] = None

    def report(self, snapshot: Snapshot) -> None:
        snapshot.skipped += self._counts.total()
        for why, count in self._counts.items():
            skus = list(self._skus[why])
            named = ", ".join(skus[:_MAX_NAMED_SKUS]) + (" and more" if skus[_MAX_NAMED_SKUS:] else "")
            snapshot.notes.append(f"Skipped {counted(count, 'row')} {why}{named and ': '}{named}.")

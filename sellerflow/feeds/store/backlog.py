"""What a sender remembers of the queue between its steps, so that a large one is not scanned for each of them.

A scan's cost grows with the queue, and so does the number of steps. So a scan is kept while the sender works through
a long reading or batch, for up to a tenth of the queue. It only decides what is tried next: a row is sent only if
`Queue.still_current` passes it.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from sellerflow.feeds.model.messages import MAX_MESSAGES, Item
from sellerflow.feeds.model.pacing import SKUS_PER_READING, PendingBatch, PendingRead, by_priority
from sellerflow.feeds.store.queue import Queue

_SCANS = 10
"""A scan lasts for one part in so many of the most rows that the run has seen waiting."""


@dataclass
class Backlog:
    _batches: dict[str, PendingBatch] = field(default_factory=dict)
    _unread: dict[str, PendingRead] = field(default_factory=dict)
    _next_rows: dict[str, list[Any]] = field(default_factory=dict)
    """By the name of a reading or batch, the rows that come next: enough for as long as the scan lasts."""
    _basis: tuple[Queue, object] | None = None
    _most_rows: int = 0
    _rows_left: int = 0
    _kept: bool = False

    async def is_current(self, queue: Queue) -> bool:
        """Whether the last step left the scan usable, and nothing has happened since that could add a sell-out."""
        return self._kept and self._basis == (queue, await queue.last_events())

    async def scan(self, queue: Queue) -> None:
        self._basis = queue, await queue.last_events()
        batches, unread = await queue.pending_work()
        self._batches = {batch.name: batch for batch in batches}
        self._unread = {each.name: each for each in unread}
        self._next_rows = {}
        rows = sum(batch.changes for batch in batches) + sum(each.to_read for each in unread)
        self._most_rows = max(self._most_rows, rows)
        self._rows_left = self._most_rows // _SCANS

    def begin_step(self, queue: Queue) -> tuple[list[PendingBatch], list[PendingRead]]:
        """The work to choose from. The scan ends with this step, unless it calls `count_read` or `count_sent`."""
        self._kept = False
        return by_priority(self._batches.values(), queue.runtime.clock.now()), list(self._unread.values())

    async def next_to_read(self, queue: Queue, unread: PendingRead, skipped: list[str]) -> list[Any]:
        """Fewer than `SKUS_PER_READING` only if they are the last."""
        if unread.name not in self._next_rows:
            limit = self._rows_left + SKUS_PER_READING
            self._next_rows[unread.name] = await queue.unread(unread, limit, skipped)
        return self._next_rows[unread.name][:SKUS_PER_READING]

    def count_read(self, unread: PendingRead, rows: int) -> None:
        del self._next_rows[unread.name][:rows]
        to_read, sellouts = unread.to_read - rows, max(unread.sellouts_to_read - rows, 0)
        self._unread[unread.name] = replace(unread, to_read=to_read, sellouts_to_read=sellouts)
        self._keep(rows, to_read)

    async def next_to_send(self, queue: Queue, batch: PendingBatch) -> list[Item]:
        """The present values of the rows that are next for a feed."""
        if batch.name not in self._next_rows:
            if batch.changes <= MAX_MESSAGES:
                return await queue.items(batch, MAX_MESSAGES)
            self._next_rows[batch.name] = await queue.order(batch, self._rows_left + MAX_MESSAGES)
        skus = [row.sku for row in self._next_rows[batch.name][:MAX_MESSAGES]]
        return await queue.items(batch, MAX_MESSAGES, skus)

    def count_sent(self, batch: PendingBatch, items: list[Item]) -> None:
        sent = {item.sku for item in items}
        if rest := [row for row in self._next_rows.get(batch.name, ()) if row.sku not in sent]:
            self._next_rows[batch.name] = rest
            self._batches[batch.name] = replace(batch, changes=batch.changes - len(sent), since=rest[0].since)
            self._keep(len(sent), batch.changes - len(sent))

    def _keep(self, done: int, left_in_step: int) -> None:
        self._rows_left -= done
        self._kept = self._rows_left > 0 and left_in_step > 0

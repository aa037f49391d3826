"""Copy a snapshot's changes into temporary tables, from which `record` merges them.

`staged` holds the rows as they were read, and `incoming` one row for each SKU and marketplace. Stock and listings go to
`staged` and are combined later. The reader allows only one price for each, so prices go straight to `incoming`.
"""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from itertools import islice

from sellerflow.feeds.model.change import Change, Kind
from sellerflow.feeds.model.messages import encode_lines
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_CHUNK_ROWS = 1000
PART_ROWS = 25_000


async def stage_changes(
    session: Session, kind: Kind, changes: Iterator[Change], *, in_parts: bool
) -> AsyncGenerator[bool]:
    """Yield when there is something to merge: once, or with `in_parts` after each `PART_ROWS` prices."""
    await session.execute(_SQL["create"])
    prices = kind == "price"
    statement = _SQL["copy_incoming" if prices else "copy_staged"]
    chunks = iter(lambda: _copy_text(list(islice(changes, _CHUNK_ROWS)), numbered=not prices), b"")
    if not (prices and in_parts):
        async with session.connection.cursor().copy(statement) as copy:
            while chunk := await asyncio.to_thread(next, chunks, b""):
                await copy.write(chunk)
        yield True
        return

    def read_part() -> asyncio.Future[bytes]:
        return asyncio.get_running_loop().run_in_executor(
            None, b"".join, islice(chunks, PART_ROWS // _CHUNK_ROWS)
        )

    next_part = read_part()
    try:
        part = await next_part
        while True:
            next_part = read_part()  # It is parsed in a thread while the caller merges this one.
            await session.execute(_SQL["empty"])
            async with session.connection.cursor().copy(statement) as copy:
                await copy.write(part)
            yield True
            if not (part := await next_part):
                return
    finally:
        next_part.cancel()


def _copy_text(changes: list[Change], *, numbered: bool) -> bytes:
    """Rows in COPY's text format. Neither a SKU nor compact JSON can hold a tab or a line break."""
    stamps = {moment: moment.isoformat() for moment in {change.as_of for change in changes}}
    values = encode_lines([change.values for change in changes]).decode().split("\n")
    lines = [
        f"{marketplace or ''}\t{sku}\t{stamps[as_of]}\t{given}"
        + (f"\t{row}\t{earliest or stamps[as_of]}\n" if numbered else "\n")
        for (row, sku, marketplace, as_of, _, earliest), given in zip(changes, values, strict=False)
    ]
    return "".join(lines).replace("\\", "\\\\").encode()

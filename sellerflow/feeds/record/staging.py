"""Copy a snapshot's changes into temporary tables, from which `record` merges them.

`staged` holds the rows as they were read, and `incoming` one row for each SKU and marketplace. Stock and listings go to
`staged` and are combined later. The reader allows only one price for each, so `prices.py` puts prices in `incoming`.
"""

import asyncio
from collections.abc import Iterator
from itertools import islice

from psycopg.sql import SQL

from sellerflow.feeds.model.change import Change
from sellerflow.feeds.model.messages import encode_lines
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_CHUNK_ROWS = 1000


async def create_tables(session: Session) -> None:
    await session.execute(_SQL["create"])


async def stage_changes(session: Session, changes: Iterator[Change]) -> None:
    await copy_lines(session, _SQL["copy_staged"], map(_staged_lines, in_chunks(changes)))


def in_chunks(changes: Iterator[Change]) -> Iterator[list[Change]]:
    return iter(lambda: list(islice(changes, _CHUNK_ROWS)), [])


async def copy_lines(session: Session, statement: SQL, chunks: Iterator[list[str]]) -> int:
    """Copy lines of tab-separated cells. Neither a SKU nor compact JSON can hold a tab or a line break."""
    return await copy_chunks(
        session, statement, ("".join(each).replace("\\", "\\\\").encode() for each in chunks)
    )


async def copy_chunks(session: Session, statement: SQL, chunks: Iterator[bytes]) -> int:
    """Returns the number of rows. Each chunk is made in a thread while Postgres stores the one before."""
    cursor = session.connection.cursor()
    async with cursor.copy(statement) as copy:
        while (chunk := await asyncio.to_thread(next, chunks, None)) is not None:
            await copy.write(chunk)
    return cursor.rowcount


def _staged_lines(changes: list[Change]) -> list[str]:
    stamps = {moment: moment.isoformat() for moment in {change.as_of for change in changes}}
    values = encode_lines([change.values for change in changes]).decode().split("\n")
    return [
        f"{marketplace or ''}\t{sku}\t{stamps[as_of]}\t{given}\t{row}\t{earliest or stamps[as_of]}\n"
        for (row, sku, marketplace, as_of, _, earliest), given in zip(changes, values, strict=False)
    ]

"""Copy a snapshot's changes into temporary tables, from which `record` merges them.

`staged` holds the rows as they were read, and `incoming` one row for each SKU and marketplace. Stock and listings go to
`staged` and are combined later. The reader allows only one price for each, so `prices.py` puts prices in `incoming`.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from tempfile import SpooledTemporaryFile

from psycopg.sql import SQL

from sellerflow.core.threads import run_in_own_thread
from sellerflow.errors import Transient
from sellerflow.feeds.model.change import Change
from sellerflow.feeds.model.messages import encode_lines
from sellerflow.warehouse.connection import Session, copy_chunks
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)
_CHUNK_ROWS = 1000
_IN_MEMORY = 1 << 18


async def create_tables(session: Session) -> None:
    await session.execute(_SQL["create"])


async def read_changes(changes: Iterator[Change]) -> Iterator[list[str]]:
    """Read the input to its end, so that a slow one keeps no connection. Returns the lines for `stage_changes`."""
    chunks = _through_file(map(_staged_lines, in_chunks(changes)))
    await run_in_own_thread(lambda: next(chunks))
    return chunks


async def stage_changes(session: Session, chunks: Iterator[list[str]]) -> None:
    await copy_lines(session, _SQL["copy_staged"], chunks)


def in_chunks(changes: Iterator[Change]) -> Iterator[list[Change]]:
    return iter(lambda: list(islice(changes, _CHUNK_ROWS)), [])


async def copy_lines(session: Session, statement: SQL, chunks: Iterator[list[str]]) -> int:
    """Copy lines of tab-separated cells. Neither a SKU nor compact JSON can hold a tab or a line break."""
    return await copy_chunks(
        session, statement, ("".join(each).replace("\\", "\\\\").encode() for each in chunks)
    )


def _through_file(chunks: Iterator[list[str]]) -> Iterator[list[str]]:
    """Yields an empty chunk once it has taken them all, and then their lines."""
    with SpooledTemporaryFile(_IN_MEMORY, "w+", encoding="utf-8", newline="\n") as file:
        for lines in chunks:
            try:
                file.write("".join(lines))
                file.flush()
            except OSError as error:
                with suppress(OSError):
                    file.close()  # It tries the write again.
                raise Transient(
                    f"the input could not be kept in a temporary file ({error.strerror}). "
                    "Free some space in the temporary folder, or set TMPDIR to another"
                ) from None
        file.seek(0)
        yield []
        yield from iter(lambda: file.readlines(_IN_MEMORY), [])


def _staged_lines(changes: list[Change]) -> list[str]:
    stamps = {moment: moment.isoformat() for moment in {change.as_of for change in changes}}
    values = encode_lines([change.values for change in changes]).decode().split("\n")
    return [
        f"{marketplace or ''}\t{sku}\t{stamps[as_of]}\t{given}\t{row}\t{earliest or stamps[as_of]}\n"
        for (row, sku, marketplace, as_of, _, earliest), given in zip(changes, values, strict=False)
    ]

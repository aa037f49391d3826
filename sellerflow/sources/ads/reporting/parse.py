"""Read a report file, gzip of one JSON array of flat objects, a chunk at a time."""

import gzip
import zlib
from collections.abc import Iterator, Mapping, Set
from typing import IO, Any

import msgspec

from sellerflow.errors import MalformedReport

MAX_DOWNLOAD_BYTES = 1 << 30
MAX_UNPACKED_BYTES = 8 << 30
MAX_ROW_BYTES = 1 << 20
MAX_UNPACK_RATIO = 200
"""Real reports unpack to some tens of times their size. A far higher ratio means a gzip bomb."""

_RATIO_CHECKED_FROM_BYTES = 16 << 20
_CHUNK_BYTES = 1 << 19


def row_decoder(fields: Mapping[str, str], text: Set[str], required: Set[str]) -> msgspec.json.Decoder[Any]:
    """A decoder for arrays of rows. `fields` maps our columns to Amazon's, in the order that a row holds them.

    A decimal number is kept as the text that Amazon wrote, so no amount passes through a float.
    """
    shape = [(name, str | int | None if name in text else Any) for name in fields]
    row = msgspec.defstruct(
        "Row",
        [field if field[0] in required else (*field, None) for field in shape],
        rename=fields,
        kw_only=True,
        gc=False,
    )
    return msgspec.json.Decoder(list[row], float_hook=str)  # type: ignore[valid-type]


def read_rows(
    file: IO[bytes], decoder: msgspec.json.Decoder[Any], chunk: int = _CHUNK_BYTES
) -> Iterator[list[Any]]:
    """Yield the file's rows in batches.

    Raises:
        MalformedReport: possibly after some batches, so keep nothing until the end is reached.
    """
    try:
        opening, pending = b"[", b""
        for data in _unpack(file, chunk):
            pending += data
            if end := _end_of_last_row(pending):
                yield decoder.decode(b"[%b]" % _strip_opening(opening, pending[:end]))
                opening, pending = b",", pending[end:]
            if len(pending) > MAX_ROW_BYTES:
                raise ValueError(f"a row is larger than the limit of {MAX_ROW_BYTES >> 20} MiB")
        if b"".join(pending.split()) != (b"[]" if opening == b"[" else b"]"):
            raise ValueError("it does not end as a list of rows")
    except RecursionError:
        raise MalformedReport("the downloaded report is damaged (its rows are nested too deeply)") from None
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error, msgspec.DecodeError) as error:
        raise MalformedReport(f"the downloaded report is damaged ({error})") from None


def _unpack(file: IO[bytes], chunk: int) -> Iterator[bytes]:
    with gzip.GzipFile(fileobj=file, mode="rb") as packed:
        while data := packed.read(chunk):
            if packed.tell() > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
            if packed.tell() > max(_RATIO_CHECKED_FROM_BYTES, MAX_UNPACK_RATIO * file.tell()):
                raise ValueError(f"it unpacks to more than the limit of {MAX_UNPACK_RATIO} times its size")
            yield data


def _strip_opening(opening: bytes, rows: bytes) -> bytes:
    rows = rows.lstrip()
    if not rows.startswith(opening):
        raise ValueError("it is not a list of rows")
    return rows[1:]


def _end_of_last_row(data: bytes) -> int:
    """The offset just past the last closing brace that is outside a string, or 0."""
    if b"\\" in data:
        data = data.replace(b"\\\\", b"__").replace(b'\\"', b"__")
    brace = data.rfind(b"}")
    quotes = data.count(b'"', 0, max(brace, 0))
    while brace >= 0 and quotes % 2:
        earlier = data.rfind(b"}", 0, brace)
        quotes -= data.count(b'"', max(earlier, 0), brace)
        brace = earlier
    return brace + 1

"""Estimate a text file's rows without parsing or loading it, so that a file over the limit is refused at once.

The estimate may be too low. The readers enforce the exact limit.
"""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TextIO

_BETWEEN_LINES = re.compile(r"\}[ \t]*\n\s*\{")
_BETWEEN_ITEMS = re.compile(r"\}\s*(?:,\s*)?\{")
_AFTER_OBJECT = re.compile(r"\}[\s,]*\Z")


def open_text(path: Path, start: bytes) -> TextIO:
    """Open as UTF-16 or UTF-8. The other encodings that we read have the same bytes for line ends and braces."""
    wide = start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return path.open(encoding="utf-16" if wide else "utf-8-sig", errors="replace")


def count_lines(text: TextIO) -> int:
    """The number of lines, without the empty ones at the end."""
    ends = lines = 0
    for piece in _pieces(text):
        if filled := piece.rstrip(" \t\n,;|"):
            lines = ends + filled.count("\n") + 1
        ends += piece.count("\n")
    return lines


def count_objects(text: TextIO) -> int:
    """The number of top-level objects in JSON Lines, or in an array that has no nested array."""
    objects, nested, tail = 1, False, ""
    for index, piece in enumerate(_pieces(text)):
        # In a nested array, a comma between two objects does not separate rows. So then only line breaks count.
        nested = nested or "[" in (piece if index else piece.lstrip()[1:])
        objects += len((_BETWEEN_LINES if nested else _BETWEEN_ITEMS).findall(tail + piece))
        tail = after[0] if (after := _AFTER_OBJECT.search(piece[-200:])) else ""
    return objects


def _pieces(text: TextIO) -> Iterator[str]:
    return iter(partial(text.read, 1 << 16), "")

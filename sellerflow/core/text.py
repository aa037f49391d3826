"""Pieces of messages: counts, and text from outside."""

import re

_SECRET = re.compile(r"Atz[ar](?:\||%7C)[^\s\"']+|(?<=\?)\S*(?:Signature|X-Amz-)\S*", re.IGNORECASE)
_LONGEST_DETAIL = 400


def quote(text: str) -> str:
    """Fit outside text into a message: one printable line, of bounded length, with no token or signature."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: _LONGEST_DETAIL * 8]).split())
    line = _SECRET.sub("[hidden]", line)
    return line if len(line) <= _LONGEST_DETAIL else line[:_LONGEST_DETAIL] + "..."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

"""Pieces of messages: counts, lists, sentences, and text that comes from outside."""

import re
from collections.abc import Sequence

_SECRET = re.compile(r"Atz[ar](?:\||%7C)[^\s\"']+|(?<=\?)\S*(?:Signature|X-Amz-)\S*", re.IGNORECASE)
_MAX_QUOTE = 400


def quote(text: str) -> str:
    """Make outside text safe for a message: one printable line of limited length, with no token or signature."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text[: _MAX_QUOTE * 8]).split())
    line = _SECRET.sub("[hidden]", line)
    return line if len(line) <= _MAX_QUOTE else line[:_MAX_QUOTE] + "..."


def counted(number: int, singular: str, plural: str = "") -> str:
    """Such as `1 row` or `1,200 rows`. Give `plural` if it is not the singular with an s."""
    return f"{number:,} {singular if number == 1 else plural or singular + 's'}"


def name_some(names: Sequence[str], limit: int, total: int | None = None) -> str:
    """Such as `a, b and 3 more`. Give `total` if `names` holds only the first of them."""
    listed = names[:limit]
    more = (len(names) if total is None else total) - len(listed)
    return ", ".join(listed) + (f" and {more:,} more" if more > 0 else "")


def sentence(text: str) -> str:
    """The text with a capital first letter and one full stop."""
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."

"""Rows that name their own fields: JSON, JSON Lines, a query's result, or a caller's dictionaries."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from sellerflow.files import limits
from sellerflow.files.cells import is_blank, quote_cell
from sellerflow.files.layout import Layout, Row
from sellerflow.files.problems import Problems

_SPACE = re.compile(r"\s*")


def _object_without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"{quote_cell(name)} is there twice in one object; remove one")
        fields[name] = value
    return fields


_DECODER = json.JSONDecoder(
    parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_object_without_duplicates
)


def read_records(records: Iterable[tuple[int, object]], layout: Layout, problems: Problems) -> Iterator[Row]:
    """Numbered mappings as rows. They need not all have the same keys."""

    @lru_cache(maxsize=1000)
    def picker(names: tuple[object, ...]) -> Callable[[list[object]], Sequence[object]]:
        # A record may omit the columns that it does not change. But an unknown key may be a misnamed one of them.
        deliberate = len(layout.columns_in(names)) == len(names) >= len(layout.required)
        return layout.locate(names, number, problems, complete=not deliberate).picker()

    for count, (number, record) in enumerate(records, 1):
        if count > limits.MAX_ROWS:
            problems.stop(None, limits.TOO_MANY_ROWS)
        if not isinstance(record, Mapping):
            problems.add(number, None, f"must be an object with {', '.join(layout.required)}")
        elif not all(map(is_blank, record.values())):
            cells = [*record.values(), None]
            yield number, picker(tuple(record))(cells)


def parse_json(cell: object) -> Any:
    """Nested data from JSON text or Python's own values, with sorted keys and exact numbers."""
    if isinstance(cell, str):
        if len(cell) > limits.MAX_ROW_LENGTH:
            raise ValueError(limits.ROW_TOO_LONG)
        cell = _decode(_DECODER.decode, cell)
    value = _canonical(cell, limits.MAX_NESTING)
    if len(str(value)) > limits.MAX_ROW_LENGTH:
        raise ValueError(limits.ROW_TOO_LONG)
    return value


def json_records(text: str, problems: Problems) -> Iterator[tuple[int, object]]:
    """The items of a JSON array, numbered from one, or of JSON Lines, numbered by line."""
    at = _skip_space(text, 0)
    if at == len(text):
        problems.stop(None, "the file is empty")
    if array := text[at] == "[":
        at = _skip_space(text, at + 1)
    number, counted = int(not array), 0
    # The decoder sees a window of the text, so that one huge item cannot fill the memory.
    start, window = 0, text[: 2 * limits.MAX_ROW_LENGTH]
    while at < len(text) and not (array and text[at] == "]"):
        number += 1 if array else text.count("\n", counted, at)
        counted = at
        if at - start > limits.MAX_ROW_LENGTH:
            start, window = at, text[at : at + 2 * limits.MAX_ROW_LENGTH]
        try:
            record, end = _decode(_DECODER.raw_decode, window, at - start)
        except ValueError as error:
            cut = start + len(window) < len(text) and _reached_end(error.__cause__, window)
            problems.stop(number, limits.ROW_TOO_LONG if cut else str(error))
        if start + end - at > limits.MAX_ROW_LENGTH:
            problems.stop(number, limits.ROW_TOO_LONG)
        yield number, record
        at = _skip_space(text, start + end)
        if text.startswith(",", at):
            at = _skip_space(text, at + 1)
    if array and at == len(text):
        problems.stop(None, "the list is not closed, so the file may have been cut short")
    if array and _skip_space(text, at + 1) < len(text):
        problems.stop(None, "there is more text after the list; put every item in one list")


def _skip_space(text: str, at: int) -> int:
    space = _SPACE.match(text, at)
    return space.end() if space else at


def _reached_end(error: BaseException | None, window: str) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.pos > len(window) - 10
    )


def _decode(decode: Callable[..., Any], *arguments: object) -> Any:
    try:
        return decode(*arguments)
    except json.JSONDecodeError as error:
        near = error.doc[error.pos : error.pos + 30]
        where = quote_cell(near) if near.strip() else "the end"
        raise ValueError(f"is not valid JSON: {error.msg.removesuffix(' at')} at {where}") from error
    except RecursionError:
        raise ValueError(limits.TOO_DEEP) from None
    except ArithmeticError:
        raise ValueError("holds a number that is out of range") from None


def _canonical(value: object, levels: int) -> Any:
    if isinstance(value, str):
        if not value.isprintable() and re.search("[\0\ud800-\udfff]", value):
            raise ValueError(f"{quote_cell(value)} holds a null or damaged character")
        return value
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        if not number.is_finite() or abs(number.adjusted()) > 100:
            raise ValueError(f"{quote_cell(value)} is not a usable number")
        return number
    if not levels:
        raise ValueError(limits.TOO_DEEP)
    if isinstance(value, list | tuple):
        return [_canonical(item, levels - 1) for item in value]
    if isinstance(value, Mapping) and all(isinstance(name, str) for name in value):
        return {_canonical(name, 0): _canonical(value[name], levels - 1) for name in sorted(value)}
    raise ValueError(f"{quote_cell(value)} cannot be written as JSON")

"""Where a run's settings came from, so that its messages can say where to correct them.

Messages name a setting by its key in the file. On a worker, `located` adds the block that holds that key.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

ANY_ACCOUNT = "accounts.NAME"
"""In `Origin.blocks`, the place of a key that every account has, and the key of the block to name for want of one."""

_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_BLOCK_NAME = re.compile(r"[\w-]+/[\w-]+")


@dataclass(frozen=True)
class Unusable:
    """Why a run leaves out an account, or some of its tables. What is left out has not been removed."""

    cause: str
    fix: str
    tables: tuple[str, ...] = ()
    """Such as `ads` or `sources.price`. With none, whatever needs the account is affected."""

    def affects(self, tables: Collection[str]) -> bool:
        return not self.tables or any(table in tables for table in self.tables)

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}"


class ChannelBlock(NamedTuple):
    name: str
    fault: str = ""
    """Why its URL cannot be used, if it cannot."""


@dataclass(frozen=True)
class Origin:
    """It is empty for a settings file. Settings with the same values are equal, whatever their origin."""

    blocks: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The block that holds each key or table."""
    channels: tuple[ChannelBlock, ...] = field(default=(), compare=False)
    """One for each of `alerts.urls`."""
    unusable: Mapping[str, Unusable] = field(default_factory=dict, compare=False)
    """By account."""

    def failures(self, tables: Collection[str], only: str = "") -> list[str]:
        """A line for each account, or for the one named, that is left out of work that needs `tables`."""
        return [
            str(unusable)
            for name, unusable in self.unusable.items()
            if only in ("", name) and unusable.affects(tables)
        ]

    def add_block_hints(self, text: str, about: str = "") -> str:
        """Add to each line of `text` a sentence on the blocks that hold the keys in that line or in `about`.

        A block that either text already names is skipped, so a second call changes nothing.
        """
        lines = text.split("\n")
        for number, line in enumerate(lines):
            named = _BLOCK_NAME.findall("\n".join([about, *lines]))
            if blocks := [each for each in self._blocks_of(f"{about} {line}") if each not in named]:
                hint = (
                    f"Workers read this from the block {' and the block '.join(blocks)}: "
                    "edit it in the Prefect UI, or change the file and run `sellerflow deploy`"
                )
                stop = "." if line.endswith(".") or not line else ""
                lines[number] = f"{line.removesuffix('.')}. {hint}{stop}".removeprefix(". ")
        return "\n".join(lines)

    @contextmanager
    def block_hints_in_errors(self) -> Iterator[None]:
        """Add the hints to the message of any error of ours that passes through."""
        from sellerflow.errors import SellerflowError

        try:
            yield
        except SellerflowError as error:
            error.args = (self.add_block_hints(str(error)),)
            raise

    def _blocks_of(self, text: str) -> list[str]:
        """The block of each key in `text`. A bare key such as feed_mode belongs to the account that `text` names."""
        words = _WORD.findall(text)
        account = next((word for word in words if f"accounts.{word}" in self.blocks), "NAME")
        found = []
        for word in words:
            parts = word.split(".")
            keys = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
            if block := next((self.blocks[key] for key in keys if key in self.blocks), ""):
                found.append(self.blocks[f"accounts.{account}"] if block == ANY_ACCOUNT else block)
        return list(dict.fromkeys(found))


current_origin: ContextVar[Origin | None] = ContextVar("origin", default=None)


def located(text: str, about: str = "") -> str:
    return origin.add_block_hints(text, about) if (origin := current_origin.get()) else text

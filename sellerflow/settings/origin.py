"""Where a run's settings came from, so that its messages can say where to correct them.

Messages name a setting by its key in the file. On a worker, the setting comes from a Prefect block, so the code
that shows or stores a message adds a hint that names the block.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from sellerflow.errors import SellerflowError

ANY_ACCOUNT = "accounts.NAME"
"""Stands for any account in `Origin.blocks`: as the block of a key that all have, and as the key of the fallback."""

_WORD = re.compile(r"[\w-]+(?:\.[\w-]+)*")
_BLOCK_NAME = re.compile(r"[\w-]+/[\w-]+")


@dataclass(frozen=True)
class Unusable:
    """Why a run leaves out an account, or some of its tables. That must not be taken as the user removing them."""

    cause: str
    fix: str
    tables: tuple[str, ...] = ()
    """Such as `ads` or `sources.price`. If empty, the whole account is left out."""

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
    """Empty for a settings file. No field is compared, so that settings with the same values stay equal."""

    blocks: Mapping[str, str] = field(default_factory=dict, compare=False)
    """The block that holds each key or table."""
    channels: tuple[ChannelBlock, ...] = field(default=(), compare=False)
    """One for each of `alerts.urls`."""
    unusable: Mapping[str, Unusable] = field(default_factory=dict, compare=False)
    """By account."""

    def failures(self, tables: Collection[str], only: str = "") -> list[str]:
        """A line for each account that is left out of work that needs `tables`. `only` limits it to one account."""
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

    def add_block_hints_to(self, error: SellerflowError) -> SellerflowError:
        error.args = (self.add_block_hints(str(error)),)
        return error

    @contextmanager
    def block_hints_in_errors(self) -> Iterator[None]:
        """Add the hints to the message of any error of ours that passes through."""
        try:
            yield
        except SellerflowError as error:
            self.add_block_hints_to(error)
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

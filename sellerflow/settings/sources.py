"""The `[accounts.NAME.sources]` tables."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, field_validator, model_validator

from sellerflow.settings.fields import MarketplaceCode, Table


def column_pairs(texts: Iterable[str]) -> dict[str, str]:
    """Each `OURS=THEIRS` as a key and its value."""
    pairs: dict[str, str] = {}
    for text in texts:
        ours, equals, theirs = (part.strip() for part in text.partition("="))
        if not (ours and equals):
            raise ValueError(f"{text!r} must be written as OURS=THEIRS, such as quantity=Available")
        if pairs.setdefault(ours, theirs) != theirs:
            raise ValueError(f"{ours!r} is mapped twice")
    return pairs


class FeedSource(Table):
    file: Path | None = None
    """A file to read. A relative path starts at the folder in which the settings are read."""
    query: str | None = Field(default=None, min_length=1)
    """A SQL query whose columns are named as a file's would be."""
    block: str | None = Field(default=None, pattern=r"^[a-z0-9-]+$")
    """The name of the SQLAlchemy Connector block to run the query through."""
    url: SecretStr | None = None
    """In place of block, the SQLAlchemy URL of the database."""
    marketplace: MarketplaceCode | None = None
    """The marketplace of rows that name none, as in Amazon's own reports."""
    # A list, because a block's form can edit a list of texts and not a table.
    columns: list[str] = Field(default=[])
    """The source's own names for our columns, each as OURS=THEIRS, such as quantity=Available."""

    @field_validator("columns", mode="before")
    @classmethod
    def _from_table(cls, columns: object) -> object:
        if isinstance(columns, Mapping):
            return [f"{ours}={theirs}" for ours, theirs in columns.items()]
        return columns

    @field_validator("columns")
    @classmethod
    def _pairs(cls, columns: list[str]) -> list[str]:
        # Prefect's block form sends an empty item if the user added one and left it blank.
        return [f"{ours}={theirs}" for ours, theirs in column_pairs(filter(None, columns)).items()]

    @field_validator("file")
    @classmethod
    def _absolute(cls, file: Path | None) -> Path | None:
        return file and file.expanduser().absolute()

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        origins = [origin for origin in (self.file, self.block, self.url) if origin is not None]
        if len(origins) != 1 or (self.file is None) == (self.query is None):
            raise ValueError("needs either file, or query with one of block and url")
        return self


class StockSource(FeedSource):
    zero_missing: bool = False
    """Set the stock of every SKU that a snapshot lacks to zero."""


class Sources(Table):
    inventory: StockSource | None = None
    price: FeedSource | None = None
    listing: FeedSource | None = None
    costs: FeedSource | None = None

    @property
    def feed_kinds(self) -> list[str]:
        """The kinds of feed that have a source."""
        return [kind for kind in ("inventory", "price", "listing") if self.of(kind)]

    def of(self, kind: str) -> FeedSource | None:
        return {"inventory": self.inventory, "price": self.price, "listing": self.listing}[kind]

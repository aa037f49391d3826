"""The switches of the FBA Inventory API. The stock itself comes from the simulated trade."""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

Summary = dict[str, Any]


class FbaInventory:
    def __init__(self) -> None:
        self.page_size = 50
        self.token_life = timedelta(seconds=30)
        self.without_fba: set[str] = set()
        """Marketplaces that answer InvalidInput, as for a seller who has no FBA."""
        self.shows: dict[str, str] = {}
        """For a marketplace, the other one whose stock it reports, such as US for CA."""
        self.skipped: set[str] = set()
        """SKUs that the pages leave out. They are still found when asked for by name."""
        self.edit: Callable[[str, list[Summary]], list[Summary]] | None = None
        """Changes a marketplace's summaries before they are filtered and cut into pages."""
        self.queries: list[Mapping[str, str]] = []

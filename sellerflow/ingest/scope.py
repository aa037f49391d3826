"""The part of the settings that one run pulls.

A narrowed run still gets the whole settings. If it got only its part, it would treat the other profiles as vanished,
their requests as abandoned, and their problems as ended.
"""

from dataclasses import dataclass
from typing import Self

from sellerflow.core.marketplaces import country_code

ALL = "all"
"""The choice of source that narrows nothing."""


@dataclass(frozen=True)
class Scope:
    """An empty field narrows nothing."""

    account: str = ""
    marketplace: str = ""
    source: str = ""
    common: bool = True
    """Whether to pull the data that serves all accounts. An account's own run leaves that to its parent."""

    @classmethod
    def parse(cls, account: str | None, marketplace: str | None, source: str | None) -> Self:
        """From what a person typed, in any case. `check_scope` says whether it exists."""
        account, source = ((text or "").strip().lower() for text in (account, source))
        return cls(account, country_code(marketplace or ""), "" if source == ALL else source)

    def __bool__(self) -> bool:
        return bool(str(self))

    def __str__(self) -> str:
        return " ".join(filter(None, (self.account, self.marketplace, self.source)))

    def covers(self, source: str, account: str, marketplace: str = "") -> bool:
        """Pass no marketplace for data of the whole account. A run that names a marketplace leaves that out.

        Pass no account for data that serves them all. A run for any account covers that, unless `common` is false.
        """
        return (
            self.source in ("", source)
            and (self.account in ("", account) if account else self.common)
            and self.marketplace in ("", marketplace)
        )


EVERYTHING = Scope()

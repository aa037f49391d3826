"""The part of the settings that one run pulls.

A narrowed run keeps the whole settings. With fewer, it would take the rest for vanished profiles, abandoned
requests and problems that have ended.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from sellerflow.core.marketplaces import country_code
from sellerflow.errors import BadEdit, BadInput
from sellerflow.health.verdict import Verdict
from sellerflow.settings import Account, Settings

ALL = "all"
"""The choice of source that narrows nothing."""


@dataclass(frozen=True)
class SourceKind:
    table: str
    """The account's table that holds its credentials."""
    is_on: Callable[[Account], bool]
    marketplaces: Callable[[Account], list[str]] = lambda _: []
    """Those that can be pulled alone."""


def _ad_marketplaces(account: Account) -> list[str]:
    return [code for code in account.marketplaces if account.ads and code not in account.ads.skip]


SOURCES = {
    "ads": SourceKind("ads", lambda account: bool(account.ads), _ad_marketplaces),
    "settlements": SourceKind("sp_api", lambda account: bool(account.sp_api and account.settlements)),
}
"""By the name that `--source` takes, which is also the `kind` of their verdicts."""


@dataclass(frozen=True)
class Scope:
    """An empty field narrows nothing."""

    account: str = ""
    marketplace: str = ""
    source: str = ""

    @classmethod
    def typed(cls, account: str | None, marketplace: str | None, source: str | None) -> Self:
        """From what a person typed, in any case. `check` says whether it exists."""
        account, source = ((text or "").strip().lower() for text in (account, source))
        return cls(account, country_code(marketplace or ""), "" if source == ALL else source)

    def __bool__(self) -> bool:
        return bool(str(self))

    def __str__(self) -> str:
        return " ".join(filter(None, (self.account, self.marketplace, self.source)))

    @property
    def tables(self) -> list[str]:
        """The credentials that the run needs."""
        return [kind.table for name, kind in SOURCES.items() if self.source in ("", name)]

    def covers(self, source: str, account: str, marketplace: str = "") -> bool:
        """What belongs to no one marketplace is left out of a run that names one."""
        return (
            self.source in ("", source)
            and self.account in ("", account)
            and self.marketplace in ("", marketplace)
        )

    def accounts(self, settings: Settings, source: str) -> list[str]:
        """The accounts of which the run pulls any part of `source`."""
        kind = SOURCES[source]
        return [
            name
            for name, account in settings.accounts.items()
            if kind.is_on(account)
            and any(self.covers(source, name, code) for code in ("", *kind.marketplaces(account)))
        ]

    def holds(self, settings: Settings, verdict: Verdict) -> bool:
        """Whether the verdict is on something that the run pulls."""
        return (
            verdict.kind in SOURCES
            and verdict.account in self.accounts(settings, verdict.kind)
            and (not verdict.marketplace or self.covers(verdict.kind, verdict.account, verdict.marketplace))
        )

    def left_out(self, settings: Settings) -> list[str]:
        """A line for each source that the run leaves out only because it names a marketplace."""
        whole = replace(self, marketplace="")
        return [
            f"Not read: {name}, which can only be read for a whole account. Leave the marketplace out for that."
            for name, kind in SOURCES.items()
            if not self.accounts(settings, name)
            and any(
                self.marketplace in account.marketplaces and not kind.marketplaces(account)
                for account in map(settings.account, whole.accounts(settings, name))
            )
        ]

    def check(self, settings: Settings) -> None:
        """Refuse a scope that would pull nothing, and say what there is to choose from."""
        if self.source not in ("", *SOURCES):
            raise BadInput(f"there is no source {self.source!r}. The sources are {_listed(SOURCES)}")
        accounts = [settings.account(self.account)] if self.account else list(settings.accounts.values())
        if not self or any(self.accounts(settings, name) for name in SOURCES):
            return
        if faults := settings.origin.failures(self.tables, self.account):
            raise BadEdit("\n".join(faults))
        where = f"account {self.account}" if self.account else "the settings"
        known = [code for account in accounts for code in account.marketplaces]
        if self.marketplace not in ("", *known):
            raise BadInput(
                f"there is no marketplace {self.marketplace!r} in {where}. Choose from {_listed(known)}"
            )
        raise BadInput(f"nothing is pulled for {str(self)!r}. {_choices(settings)}")


EVERYTHING = Scope()


def _choices(settings: Settings) -> str:
    choices = [
        f"{name} {source} ({_listed(kind.marketplaces(account)) or 'only as a whole, with no marketplace'})"
        for name, account in settings.accounts.items()
        for source, kind in SOURCES.items()
        if kind.is_on(account)
    ]
    return f"The settings pull {'; '.join(choices) or 'nothing'}"


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))

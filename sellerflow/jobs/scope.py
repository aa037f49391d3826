"""What a scope means for the registered sources."""

from collections.abc import Iterable
from dataclasses import replace

from sellerflow.errors import BadBlock, BadInput
from sellerflow.health.verdict import State, Verdict
from sellerflow.ingest.scope import Scope
from sellerflow.settings import Settings
from sellerflow.sources import CONNECTORS, load_connectors


def needed_credentials(scope: Scope) -> list[str]:
    """The tables of an account's settings that give the run access."""
    return [
        each.credentials for each in load_connectors() if each.credentials and scope.source in ("", each.name)
    ]


def accounts_with_pulls(scope: Scope, settings: Settings) -> list[str]:
    """The accounts for which the run pulls data of their own."""
    own = [each for each in load_connectors() if not each.is_on_for_all]
    return sorted({account for each in own for account in each.accounts_in(scope, settings)})


def common_scopes(scope: Scope, settings: Settings) -> list[Scope]:
    """A scope for each source that the run pulls, and that belongs to no account."""
    common = [each for each in load_connectors() if each.is_on_for_all]
    return [replace(scope, source=each.name) for each in common if each.accounts_in(scope, settings)]


def is_in_scope(verdict: Verdict, scope: Scope, settings: Settings) -> bool:
    """Whether the verdict is on something that the run pulls."""
    connector = next((each for each in load_connectors() if each.name == verdict.kind), None)
    accounts = connector.accounts_in(scope, settings) if connector else []
    if not verdict.account:
        return bool(accounts) and verdict.state is State.STALE
    return verdict.account in accounts and (
        not verdict.marketplace or scope.marketplace in ("", verdict.marketplace)
    )


def left_out_notes(scope: Scope, settings: Settings) -> list[str]:
    """A line for each source that the run leaves out only because it names a marketplace."""
    whole_accounts = replace(scope, marketplace="")
    return [
        f"Not read: {each.name}, which can only be read for a whole account. Leave the marketplace out for that."
        for each in load_connectors()
        if not each.accounts_in(scope, settings)
        and any(
            scope.marketplace in account.marketplaces and not each.marketplaces(account)
            for account in map(settings.account, each.accounts_in(whole_accounts, settings))
        )
    ]


def check_scope(scope: Scope, settings: Settings) -> None:
    """Refuse a scope that would pull nothing, and say what there is to choose from."""
    if scope.source not in ("", *CONNECTORS):
        raise BadInput(f"there is no source {scope.source!r}. The sources are {_join(CONNECTORS)}")
    accounts = [settings.account(scope.account)] if scope.account else list(settings.accounts.values())
    if not scope or any(each.accounts_in(scope, settings) for each in load_connectors()):
        return
    if faults := settings.origin.failures(needed_credentials(scope), scope.account):
        raise BadBlock("\n".join(faults))
    where = f"account {scope.account}" if scope.account else "the settings"
    known = [code for account in accounts for code in account.marketplaces]
    if scope.marketplace not in ("", *known):
        raise BadInput(
            f"there is no marketplace {scope.marketplace!r} in {where}. Choose from {_join(known)}"
        )
    choices = [
        f"{name} {each.name} ({_join(each.marketplaces(account)) or 'only as a whole, with no marketplace'})"
        for name, account in settings.accounts.items()
        for each in load_connectors()
        if each.accounts_in(Scope(name), settings)
    ]
    raise BadInput(
        f"nothing is pulled for {str(scope)!r}. The settings pull {'; '.join(choices) or 'nothing'}"
    )


def _join(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))

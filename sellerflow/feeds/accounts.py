"""Which accounts have feeds."""

from sellerflow.errors import BadInput
from sellerflow.settings import Account, Settings


def feed_account(settings: Settings, name: str) -> Account:
    if settings.account(name).sp_api is None:
        raise BadInput(f"account {name} has no feeds. Add its credentials as [accounts.{name}.sp_api]")
    return settings.accounts[name]


def feed_accounts(settings: Settings, only: str | None = None) -> list[str]:
    """The account named, or else every account that has SP-API credentials."""
    if only:
        feed_account(settings, only)
        return [only]
    return [name for name, account in settings.accounts.items() if account.sp_api]


def require_feed_accounts(settings: Settings, only: str | None = None) -> list[str]:
    """The same, for a command, to which having none is an error."""
    if names := feed_accounts(settings, only):
        return names
    raise BadInput("no account has feeds. Add SP-API credentials as [accounts.NAME.sp_api]")

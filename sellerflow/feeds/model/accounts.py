"""Which accounts have feeds."""

from sellerflow.errors import BadBlock, BadInput
from sellerflow.settings import Account, Settings


def feed_account(settings: Settings, name: str) -> Account:
    if settings.account(name).sp_api is None:
        _require_usable(settings, name)
        raise BadInput(f"account {name} has no feeds. Add its credentials as [accounts.{name}.sp_api]")
    return settings.accounts[name]


def feed_accounts(settings: Settings, only: str | None = None) -> list[str]:
    """The account named, or else every account that has SP-API credentials."""
    if only:
        feed_account(settings, only)
        return [only]
    return [name for name, account in settings.accounts.items() if account.sp_api]


def require_feed_accounts(settings: Settings, only: str | None = None) -> list[str]:
    """Like `feed_accounts`, but having none is an error."""
    if names := feed_accounts(settings, only):
        return names
    _require_usable(settings)
    raise BadInput("no account has feeds. Add SP-API credentials as [accounts.NAME.sp_api]")


def unusable_feed_accounts(settings: Settings, only: str = "") -> list[str]:
    """The accounts, or the one named, whose feeds this run leaves out because a block cannot be used."""
    return [
        name
        for name, unusable in settings.origin.unusable.items()
        if only in ("", name) and unusable.affects(("sp_api",))
    ]


def _require_usable(settings: Settings, only: str = "") -> None:
    if failures := settings.origin.failures(("sp_api",), only):
        raise BadBlock("\n".join(failures))

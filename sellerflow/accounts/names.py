"""Keep each seller's rows under one account name. A second name would resend feeds and count money twice."""

from collections.abc import Container, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime

from sellerflow.accounts.tables import has_rows
from sellerflow.errors import SettingsError, WarehouseError
from sellerflow.settings import Settings
from sellerflow.settings.origin import Unusable
from sellerflow.warehouse.connection import Session, Warehouse
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


@dataclass(frozen=True)
class StoredName:
    name: str
    seller: str | None = None
    renamed_to: str | None = None
    renamed_at: datetime | None = None


@dataclass(frozen=True)
class WrongName:
    stored_as: str
    """The name that the account's rows have."""
    cause: str
    fix: str

    @property
    def error(self) -> SettingsError:
        return SettingsError(f"{self.cause}. {self.fix}")


async def read_names(db: Session | Warehouse) -> dict[str, StoredName]:
    return {row.name: StoredName(*row) for row in await db.fetch(_SQL["names"])}


async def check_names(warehouse: Warehouse, settings: Settings) -> Settings:
    """Record which seller each name stands for. Nothing is written if the database knows them all.

    Returns the settings to run with. On a worker, they leave out any account whose rows are under another name.

    Raises:
        SettingsError: for such an account in a settings file.
    """
    stored = await read_names(warehouse)
    sellers = {name: account.stored_seller_key for name, account in settings.accounts.items()}
    changed = {
        name: seller for name, seller in sellers.items() if stored.get(name) != StoredName(name, seller)
    }
    for name, seller in list(changed.items()):
        async with warehouse.transaction() as session:
            wrong = await find_wrong_name(session, stored, name, seller, sellers)
        if wrong:
            if not settings.origin.blocks:
                raise wrong.error
            settings = _leave_out(settings, name, wrong)
            # Register neither name. If the stored one went to another seller, the next run could not see the mistake.
            changed = {each: changed[each] for each in changed.keys() - {name, wrong.stored_as}}
    for name, seller in changed.items():
        # `status` and `doctor` may run as a role that can only read.
        with suppress(WarehouseError):
            async with warehouse.transaction() as session:
                others = _other_names(stored, name, seller)
                unused = [other for other in others if not await has_rows(session, other)]
                await session.execute(_SQL["register"], name=name, seller=seller, unused=unused)
    return settings


async def refuse_renamed_accounts(warehouse: Warehouse, settings: Settings) -> None:
    """Stop a run that began before a rename. It would find no rows, and report the account as never loaded."""
    stored = await read_names(warehouse)
    for name, account in settings.accounts.items():
        if wrong := _find_rename(stored, name, account.stored_seller_key):
            raise wrong.error


async def find_wrong_name(
    session: Session,
    stored: Mapping[str, StoredName],
    name: str,
    seller: str,
    in_settings: Container[str] = (),
) -> WrongName | None:
    if wrong := _find_rename(stored, name, seller):
        return wrong
    if stored.get(name) == StoredName(name, seller):
        return None
    others = [
        other
        for other in _other_names(stored, name, seller)
        if await has_rows(session, other, keyed_by_name=True)
    ]
    if not others:
        return None
    other, is_used = others[0], await has_rows(session, name)
    if is_used and (name not in stored or await session.fetch(_SQL["has_source"], name=name, seller=seller)):
        # Version 0.1.0 let this seller run under both names. The rows exist already, so refusing would not help.
        return None
    cause = (
        f"account {name} is stored under the name {other}, and a second name would send its feeds again "
        "and count its sales and money twice"
    )
    if is_used or other in in_settings:
        fix = (
            f"Call it {other} again, and change names with `sellerflow accounts rename`, one at a time. If the names "
            "are right and the seller_id was wrong, run `sellerflow status` once with a made-up one for each account"
        )
    else:
        fix = f"Run `sellerflow accounts rename {other} {name}` to move its data, or call it {other} again"
    return WrongName(other, cause, fix)


def _find_rename(stored: Mapping[str, StoredName], name: str, seller: str) -> WrongName | None:
    own = stored.get(name)
    if not (own and own.renamed_to and own.seller in (seller, None)):
        return None
    return WrongName(
        own.renamed_to,
        f"account {name} was renamed to {own.renamed_to} on {own.renamed_at:%Y-%m-%d at %H:%M} UTC, and nothing is "
        "pulled or sent under the old name",
        f"Run `sellerflow accounts rename {name} {own.renamed_to}` to update the settings file and the blocks",
    )


def _leave_out(settings: Settings, name: str, wrong: WrongName) -> Settings:
    accounts = {each: account for each, account in settings.accounts.items() if each != name}
    unusable = {name: Unusable(wrong.cause, wrong.fix)}
    if wrong.stored_as not in accounts:
        # Otherwise its open problems would be reported as gone, and its next feed would be announced as going live.
        unusable[wrong.stored_as] = Unusable(
            f"account {wrong.stored_as} has no block under its own name", wrong.fix
        )
    origin = replace(settings.origin, unusable={**settings.origin.unusable, **unusable})
    return settings.model_copy(update={"accounts": accounts}).with_origin(origin)


def _other_names(stored: Mapping[str, StoredName], name: str, seller: str) -> list[str]:
    return [
        each.name for each in stored.values() if each == StoredName(each.name, seller) and each.name != name
    ]

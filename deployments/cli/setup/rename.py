"""`sellerflow accounts rename`: the rows, then the Prefect server, then the settings file.

Every check comes before the first change. Each step is idempotent, so an interrupted rename can be run again.
Prefect, and the modules that import it, are imported only after `prepare_prefect` has set its environment.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from deployments.output import terminal
from deployments.server.environment import (
    has_server,
    prepare_prefect,
    reload_prefect_settings,
    use_own_server,
)
from deployments.server.folder import local_login, running_server
from deployments.server.watchdog import while_prefect_answers
from sellerflow.core.text import counted
from sellerflow.errors import BadInput, SellerflowError
from sellerflow.runtime import Runtime, open_runtime
from sellerflow.settings import Settings, settings_path
from sellerflow.settings.loading import account_variables
from sellerflow.setup.account_name import plan_rename, rename_in_file
from sellerflow.setup.account_rows import Rename, has_workers, move_rows, rows_need_moving

if TYPE_CHECKING:
    from prefect.client.orchestration import PrefectClient

T = TypeVar("T")


def rename_account(old: str, new: str) -> int:
    """Returns the command's exit status."""
    path = settings_path()
    settings, rename = plan_rename(path, old, new)
    deployed = _use_server_with_block(settings, rename)
    move_needed = _in_warehouse(settings, lambda runtime: rows_need_moving(runtime, rename))
    up_is_stopped = not deployed and (settings.home / "server").exists() and not running_server(settings.home)
    if (
        move_needed
        and not (deployed or up_is_stopped)
        and _in_warehouse(settings, lambda runtime: has_workers(runtime, old))
    ):
        raise BadInput(
            f"workers have run account {old} in the last two hours, and would stop, because "
            f"{'this Prefect server does not have its block' if has_server() else 'no Prefect server is set here'}. "
            "Point PREFECT_API_URL or the Prefect profile at their server, and run this again"
        )

    with terminal.spinner("Moving the rows, once any feed sender that is at work has ended"):
        moved = _in_warehouse(settings, lambda runtime: move_rows(runtime, rename))
    if moved:
        terminal.show(f"Moved {counted(moved.rows, 'row')} from {old} to {new}.")
    else:
        terminal.show(f"The rows have the name {new} already.")
    if moved and moved.held:
        terminal.warn(
            f"the feeds had run under both names. {counted(moved.held, 'older change')} that never went "
            f"will be held. `sellerflow feeds status --account {new}` lists the holds"
        )
    try:
        if deployed:
            _rename_blocks(rename)
        elif up_is_stopped:
            terminal.show(
                "`sellerflow up` is not running. It renames its block and limit when it next starts."
            )
        if rename_in_file(path, old, new):
            terminal.show(f"Renamed the account in {path}.")
    except SellerflowError:
        terminal.warn(f"the rename is not finished. Run `sellerflow accounts rename {old} {new}` again")
        raise
    if new in settings.freshness.settlements.accounts:
        terminal.warn(
            "freshness.settlements.accounts names this account. Change the name in any variable that sets it, "
            "then run `sellerflow deploy` or restart `sellerflow up`, so that scheduled runs keep its threshold"
        )
    if variables := account_variables(old):
        terminal.show_error("commands refuse these variables until you change them, wherever they are set:")
        for variable in variables:
            terminal.show(f"  {variable}: {_how_to_rename(variable, old, new)}")
        return 1
    terminal.show(
        f"The account is now {new}. Use that name in your own scripts, queries and schedules.", "green"
    )
    return 0


def _in_warehouse(settings: Settings, work: Callable[[Runtime], Awaitable[T]]) -> T:
    async def run() -> T:
        # `open_runtime` refuses an account whose name differs from the stored one, so open it with no accounts.
        async with open_runtime(settings.model_copy(update={"accounts": {}})) as runtime:
            runtime.settings = settings
            return await work(runtime)

    return asyncio.run(run())


def _on_server(work: Callable[["PrefectClient"], Awaitable[T]]) -> T:
    from prefect import get_client

    async def run() -> T:
        async with get_client() as client:
            return await work(client)

    return while_prefect_answers(run)


def _use_server_with_block(settings: Settings, rename: Rename) -> bool:
    """Point this process at the server that has the account's block, and say whether there is one."""
    prepare_prefect(settings)
    from deployments.provision.renames import has_block

    def server_has_block() -> bool:
        with terminal.spinner("Looking for the account's block"):
            return _on_server(lambda client: has_block(client, settings, rename.old, rename.new))

    if has_server() and server_has_block():
        return True
    # The profile's server may be for the user's other work, so try the server of `sellerflow up` too.
    if not (address := running_server(settings.home)):
        return False
    use_own_server(f"{address}/api", local_login(settings))
    reload_prefect_settings()
    return server_has_block()


def _rename_blocks(rename: Rename) -> None:
    from deployments.provision.changes import Changes
    from deployments.provision.renames import rename_on_server

    changes = Changes()
    _on_server(lambda client: rename_on_server(client, rename.old, rename.new, changes))
    for (verb, kind), names in changes.made.items():
        terminal.show(f"{verb} the {kind} {', '.join(names)}.")


def _how_to_rename(variable: str, old: str, new: str) -> str:
    if "__" not in variable:
        return f'change the key "{old}" to "{new}"'
    return "rename it to " + re.sub(f"(?i)(?<=accounts__){re.escape(old)}", new.upper(), variable, count=1)

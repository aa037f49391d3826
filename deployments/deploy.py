"""`sellerflow deploy`: provision the server at PREFECT_API_URL, and say what changed."""

import asyncio

from deployments import terminal
from deployments.prefect_environment import has_server
from deployments.prefect_trouble import prefect_trouble
from deployments.runs import connect_prefect
from sellerflow.errors import BadInput
from sellerflow.health.lost_tables import note_deployed
from sellerflow.settings import Settings
from sellerflow.warehouse.private import PrivatePostgres


async def deploy(settings: Settings, *, overwrite: bool) -> Settings:
    """Returns the settings that runs will see."""
    if not has_server():
        raise BadInput(
            "PREFECT_API_URL is not set. Point it at your Prefect server, such as http://127.0.0.1:4200/api, "
            "or run `sellerflow up`, which starts one on this machine"
        )
    await connect_prefect(settings)
    from prefect.exceptions import PrefectHTTPStatusError

    from deployments.provision import provision
    from deployments.provision.changes import Changes

    changes = Changes()
    try:
        with terminal.working("Deploying"):
            settings = await provision(settings, changes, overwrite=overwrite)
    except PrefectHTTPStatusError as error:
        raise prefect_trouble(error) from None
    finally:
        for (verb, kind), names in changes.made.items():
            terminal.show(f"{verb} {terminal.counted(len(names), kind)}: {', '.join(names)}")
    if not changes.made:
        terminal.show("Nothing changed: the server is up to date.")
    for block, keys in changes.restored.items():
        terminal.show(f"Put back what was erased in {block}: {', '.join(keys)}.")
    if any(block.startswith("sellerflow-account/") for block in changes.restored):
        terminal.show("To remove an account's credentials or source for good, also list it in `without`.")
    for block, keys in changes.kept.items():
        terminal.warn(
            f"kept what was edited in the UI in {block}: {', '.join(keys)}. "
            "--overwrite puts the settings file in its place"
        )
    if not settings.database_url:
        # A worker starts the private Postgres but never creates it.
        await asyncio.to_thread(PrivatePostgres(settings.home).start)
    if ("Updated", "block") in changes.made:
        await note_deployed(settings)
    if not settings.alerts.urls:
        terminal.warn(
            "NO ALERT CHANNEL IS SET. If data goes stale or a run fails, nobody will be told. "
            "Add urls under [alerts] in the settings, and deploy again"
        )
    return settings


async def deploy_command(settings: Settings, *, overwrite: bool) -> None:
    settings = await deploy(settings, overwrite=overwrite)
    from deployments.provision.pool import live_workers

    pool = settings.pool
    if not settings.database_url:
        terminal.show(
            "The warehouse is the private Postgres, so workers must run on this machine, as this user."
        )
    if workers := await live_workers(pool.name):
        terminal.show(f"The pool {pool.name} has {terminal.counted(len(workers), 'live worker')}.", "green")
    elif pool.needs_worker:
        terminal.show(f"No worker is running yet. Start one:\n  prefect worker start --pool {pool.name}")

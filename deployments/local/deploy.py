"""`sellerflow deploy`: provision the user's Prefect server, and say what changed."""

import asyncio

import httpx

from deployments.output import terminal
from deployments.server.environment import has_server, prepare_prefect, uses_sandbox_settings
from deployments.server.errors import unavailable_error
from deployments.server.watchdog import while_prefect_answers
from sellerflow.core.text import counted
from sellerflow.errors import BadBlock, BadInput
from sellerflow.jobs.judges.lost_tables import record_deploy
from sellerflow.settings import Settings
from sellerflow.warehouse.private import PrivatePostgres


async def deploy(settings: Settings, *, overwrite: bool) -> Settings:
    """Provision the server and print the changes. Returns the settings that runs will see."""
    from deployments.provision import provision
    from deployments.provision.changes import Changes

    changes = Changes()
    try:
        with terminal.spinner("Deploying"):
            settings = await provision(settings, changes, overwrite=overwrite)
    except httpx.HTTPStatusError as error:
        # Not chained, or --verbose would show the server's answer, which can quote a block's secrets.
        raise unavailable_error(error) from None
    finally:
        for (verb, kind), names in changes.made.items():
            terminal.show(f"{verb} {counted(len(names), kind)}: {', '.join(names)}")
    if not changes.made:
        terminal.show("Nothing changed: the server is up to date.")
    for block, keys in changes.restored.items():
        terminal.show(f"Put back what was erased in {block}: {', '.join(keys)}.")
    if any(block.startswith("sellerflow-account/") for block in changes.restored):
        terminal.show("To remove an account's credentials or source for good, also list it in `without`.")
    for block, keys in changes.replaced.items():
        terminal.show(
            f"Replaced what was edited in the UI in {block}: {', '.join(keys)}. "
            "The settings file has changed there since the last deploy."
        )
    for block, keys in changes.kept.items():
        terminal.warn(
            f"kept what was edited in the UI in {block}: {', '.join(keys)}. "
            "--overwrite puts the settings file in its place"
        )
    for warning in changes.warnings:
        terminal.warn(warning)
    if not settings.database_url:
        # Create the private Postgres here, because a worker only starts one that exists.
        await asyncio.to_thread(PrivatePostgres(settings.home).start)
    if changes.unusable:
        raise BadBlock("all else was deployed, but " + "\n".join(changes.unusable))
    if ("Updated", "block") in changes.made:
        await record_deploy(settings)
    if not settings.alerts.urls:
        terminal.warn(
            "NO ALERT CHANNEL IS SET. If data goes stale or a run fails, nobody will be told. "
            "Add urls under [alerts] in the settings, and deploy again"
        )
    return settings


def deploy_command(settings: Settings, *, overwrite: bool, serve: bool) -> None:
    if serve and not settings.pool.free_plan:
        raise BadInput("--serve is for pool.free_plan, which has no pool. With a pool, start a worker")
    prepare_prefect(settings)
    if not has_server():
        source = (
            "the sandbox's settings never use the Prefect profile"
            if uses_sandbox_settings()
            else "the Prefect profile names no server"
        )
        raise BadInput(
            f"PREFECT_API_URL is not set, and {source}. Point it at your Prefect server, such as "
            "http://127.0.0.1:4200/api, or run `sellerflow up`, which starts one on this machine"
        )
    while_prefect_answers(lambda: _deploy_and_look_for_workers(settings, overwrite=overwrite, serve=serve))
    if serve:
        from deployments.local.runner import serve_deployments

        asyncio.run(serve_deployments())


async def _deploy_and_look_for_workers(settings: Settings, *, overwrite: bool, serve: bool) -> None:
    settings = await deploy(settings, overwrite=overwrite)
    from deployments.provision.pool import live_workers

    pool = settings.pool
    if not settings.database_url:
        terminal.show(
            "The warehouse is the private Postgres, so workers must run on this machine, as this user."
        )
    if pool.free_plan:
        if not serve:
            terminal.show(
                "There is no pool, so keep this running in place of a worker:\n  sellerflow deploy --serve"
            )
    elif workers := await live_workers(pool.name):
        terminal.show(f"The pool {pool.name} has {counted(len(workers), 'live worker')}.", "green")
    elif pool.needs_worker:
        terminal.show(f"No worker is running yet. Start one:\n  prefect worker start --pool {pool.name}")

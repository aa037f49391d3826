"""What the fork server imports. The commands, flows and blocks are left out, since they read the environment."""

import pkgutil
from importlib import import_module

import sellerflow

_DEPENDENCIES = """
    anyio._backends._asyncio apprise cronsim fastapi httpcore prefect.artifacts prefect.automations
    prefect.concurrency.asyncio prefect.deployments.runner prefect.flow_engine prefect.main prefect.runner
    prefect.task_engine prefect.workers.process prefect_sqlalchemy pydantic.v1 pytest requests rich.progress typer
"""
_OURS = [each.name for each in pkgutil.walk_packages(sellerflow.__path__, "sellerflow.")]

for name in (*_DEPENDENCIES.split(), *_OURS):
    if not name.startswith("sellerflow.sandbox"):
        import_module(name)

"""`sellerflow deploy --serve`: run the deployments from this process, where there is no pool for a worker."""

from typing import Any
from uuid import UUID

from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner

from blocks.client import prefect_client
from deployments.output import terminal
from deployments.provision.deployments import read_deployments


class _ExistingDeployment(RunnerDeployment):
    """Prefect's runner saves each deployment that it is given, which would overwrite ours and undo any pause."""

    id: UUID

    async def aapply(self, *_: Any, **__: Any) -> UUID:
        return self.id


async def serve_deployments() -> None:
    """Start each run that comes due in a process of its own, until Ctrl-C or SIGTERM."""
    async with prefect_client() as client:
        deployments = await read_deployments(client)
    # Each deployment has its own limit. Under the runner's default of five, slow runs could delay a stock feed.
    runner = Runner(name="sellerflow", pause_on_shutdown=False, limit=None)
    for name, deployment in deployments.items():
        await runner.aadd_deployment(_ExistingDeployment(name=name, id=deployment.id))
    terminal.show(f"Serving {', '.join(deployments)}. Stop it with Ctrl-C.", "green")
    await runner.start()

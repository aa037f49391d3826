import os
import tempfile

from deployments.prefect_environment import NO_TELEMETRY

pytest_plugins = [
    "tests.support.services",
    "tests.support.shop",
    "tests.support.commands",
    "tests.support.redis",
    "tests.support.webhooks",
    "tests.support.merchant",
    "tests.campaign.plugin",
]

for name in list(os.environ):
    if name.startswith(("SELLERFLOW_", "PREFECT_")) and name != "SELLERFLOW_AMAZON_SPECS":
        del os.environ[name]
os.environ["NO_PROXY"] = "127.0.0.1,localhost"
os.environ.update(NO_TELEMETRY)

# No test may touch the developer's own state.
_scratch = tempfile.TemporaryDirectory(prefix="sellerflow-tests-")
os.environ["SELLERFLOW_HOME"] = f"{_scratch.name}/sellerflow"
os.environ["PREFECT_HOME"] = f"{_scratch.name}/prefect"


def pytest_unconfigure():
    _scratch.cleanup()

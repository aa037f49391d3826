import gc
import os
import signal
import tempfile
from pathlib import Path

import certifi

from deployments.server.environment import NO_TELEMETRY

pytest_plugins = [
    "tests.support.services",
    "tests.support.shop",
    "tests.support.commands",
    "tests.support.prefect.servers",
    "tests.support.tiers",
    "tests.support.servers.browser",
    "tests.support.prefect.blocks",
    "tests.support.servers.redis",
    "tests.support.servers.webhooks",
    "tests.support.merchant",
    "tests.campaign.plugin",
]

for name in list(os.environ):
    if name.startswith(("SELLERFLOW_", "PREFECT_")) and name != "SELLERFLOW_AMAZON_SPECS":
        del os.environ[name]
os.environ["NO_PROXY"] = "127.0.0.1,localhost"
os.environ.update(NO_TELEMETRY)

# A run that was started in the background ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

gc.set_threshold(100_000)
os.environ["PYTHONPATH"] = str(Path(__file__).parent / "support/startup")

# No test may touch the developer's own state.
_scratch = tempfile.TemporaryDirectory(prefix="sellerflow-tests-")
os.environ["HOME"] = _scratch.name
os.environ["SELLERFLOW_HOME"] = f"{_scratch.name}/sellerflow"
os.environ["PREFECT_HOME"] = f"{_scratch.name}/prefect"

# No test speaks TLS, and every new HTTP client spends 0.1 s on reading a whole trust store. One certificate will do.
_store = Path(_scratch.name, "one.pem")
_store.write_text("".join(certifi.contents().partition("-----END CERTIFICATE-----")[:2]))
os.environ["SSL_CERT_FILE"] = str(_store)


def pytest_unconfigure():
    _scratch.cleanup()

"""The environment that Prefect is started in. Prefect reads it on import, so this must come first."""

import os
from pathlib import Path

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def has_server() -> bool:
    return bool(os.environ.get("PREFECT_API_URL"))


def prepare_prefect(home: Path, *, verbose: bool) -> None:
    """Use the server at `PREFECT_API_URL`, or else a temporary one that keeps its state under `home`."""
    defaults = dict(NO_TELEMETRY)
    if not verbose:
        # The logs still reach the server, and its UI.
        defaults["PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"] = "CRITICAL"
        defaults["PREFECT_LOGGING_INTERNAL_LEVEL"] = "CRITICAL"
    if not has_server():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        (home / "prefect").mkdir(mode=0o700, exist_ok=True)
        os.environ.pop("PREFECT_API_URL", None)
        os.environ["PREFECT_HOME"] = str(home / "prefect")
        defaults["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
        defaults["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "180"
    for name, value in defaults.items():
        os.environ.setdefault(name, value)

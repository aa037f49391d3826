"""Which Prefect server a command uses. Call `prepare_prefect` before anything imports Prefect."""

import os
from pathlib import Path

from deployments.output import terminal
from deployments.server.folder import is_local_server, local_login
from sellerflow.errors import SettingsError
from sellerflow.settings import Settings, settings_path

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
BATCHED_TASK_STATES = {
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "100",
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
}
"""For the servers that sellerflow starts. By default, Prefect stores each state in a transaction of its own."""
# This silences only the console. The logs still reach the server.
_QUIET = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL", "PREFECT_LOGGING_INTERNAL_LEVEL": "CRITICAL"}
# Set to empty values, because if they were unset Prefect would read them from a .env or prefect.toml.
_NO_CREDENTIALS = {
    "PREFECT_API_KEY": "",
    "PREFECT_API_AUTH_STRING": "",
    "PREFECT_CLIENT_CUSTOM_HEADERS": "{}",
}
SANDBOX_HEADER = (
    "# Written by `sellerflow sandbox`, which overwrites this file. All of its data is simulated.\n"
)
"""The first line of the sandbox's settings file, in every release."""


def uses_sandbox_settings() -> bool:
    path = settings_path()
    return path.is_file() and path.read_text("utf-8-sig").startswith(SANDBOX_HEADER)


def has_server() -> bool:
    """Whether a server's address is set. Call `prepare_prefect` first."""
    return bool(os.environ.get("PREFECT_API_URL"))


def prepare_prefect(settings: Settings) -> None:
    """Import Prefect, and point it at the server that the environment or the user's profile names, if any."""
    os.environ |= NO_TELEMETRY | ({} if terminal.verbose else _QUIET) | dict(os.environ)
    if not has_server():
        os.environ.pop("PREFECT_API_URL", None)
    if uses_sandbox_settings():
        os.environ |= _NO_CREDENTIALS | dict(os.environ)
        ignore_profile(settings.home / "prefect")
    else:
        _follow_profile()
        if not has_server():
            ignore_profile(settings.home / "prefect")
    if (login := local_login(settings)) and is_local_server(
        settings.home, os.environ.get("PREFECT_API_URL", "")
    ):
        os.environ["PREFECT_API_AUTH_STRING"] = os.environ.get("PREFECT_API_AUTH_STRING") or login
    reload_prefect_settings()


def use_own_server(url: str, login: str) -> None:
    """Talk to a server that sellerflow started, with none of the credentials that were meant for another."""
    os.environ |= _NO_CREDENTIALS | {"PREFECT_API_URL": url, "PREFECT_API_AUTH_STRING": login}
    _bypass_proxies()


def _bypass_proxies() -> None:
    for name in ("NO_PROXY", "no_proxy"):
        os.environ[name] = ",".join(
            filter(None, [os.environ.get(name) or os.environ.get(name.swapcase()), "127.0.0.1"])
        )


def reload_prefect_settings() -> None:
    try:
        from prefect.context import refresh_global_settings_context

        refresh_global_settings_context()
    except (ValueError, OSError) as error:
        # The error's text may quote a key or a password, so leave it out.
        raise SettingsError(
            f"Prefect cannot read its own settings ({type(error).__name__}). Check the PREFECT_ variables, "
            "the profile and any prefect.toml. `prefect config view` shows the cause"
        ) from None


def _follow_profile() -> None:
    reload_prefect_settings()
    from prefect.context import get_settings_context
    from prefect.settings import PREFECT_API_KEY, PREFECT_API_URL

    context = get_settings_context()
    api, profile = context.settings.api, context.profile.settings
    if not api.url:
        return
    os.environ["PREFECT_API_URL"] = api.url
    # Prefect would send the profile's API key to any host that a variable or a file names.
    is_other_host = _host(profile.get(PREFECT_API_URL) or api.url) != _host(api.url)
    if is_other_host and api.key and api.key.get_secret_value() == profile.get(PREFECT_API_KEY):
        os.environ.setdefault("PREFECT_API_KEY", "")


def _host(url: str) -> str:
    return url.lower().partition("://")[2].partition("/")[0]


def ignore_profile(folder: Path) -> None:
    """Give Prefect `folder` as its home, in place of the user's."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    os.environ.pop("PREFECT_PROFILE", None)
    os.environ |= {"PREFECT_HOME": str(folder), "PREFECT_PROFILES_PATH": str(folder / "profiles.toml")}

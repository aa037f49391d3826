"""The settings for a call from a user's own program, which may be a flow on a worker that has no settings file."""

import os
from importlib.metadata import entry_points

from sellerflow.errors import SettingsError
from sellerflow.settings.loading import load_settings, settings_path
from sellerflow.settings.model import Settings


async def find_settings() -> Settings:
    """The settings from the file and the environment. If neither has any, those from Prefect's blocks.

    This package may not import Prefect, so the function that reads the blocks is found by an entry point.
    """
    if settings_path().exists() or any(name.upper().startswith("SELLERFLOW_ACCOUNTS") for name in os.environ):
        return load_settings()
    for entry_point in entry_points(group="sellerflow.settings"):
        try:
            read_settings = entry_point.load()
        except ModuleNotFoundError as error:
            raise SettingsError(
                f"there is no {settings_path()}, and {error.name} cannot be imported to read the blocks. "
                f"If a module of yours is called {entry_point.module.partition('.')[0]}, rename it"
            ) from None
        settings: Settings | None = await read_settings()
        if settings:
            return settings
    return load_settings()

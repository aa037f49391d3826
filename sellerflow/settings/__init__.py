"""The settings: their model, and how they are read from a file and the environment."""

from sellerflow.settings.accounts import Account, AdsAccess, Credentials
from sellerflow.settings.loading import load_before_consent, load_settings, parse_settings, settings_path
from sellerflow.settings.model import Settings

__all__ = [
    "Account",
    "AdsAccess",
    "Credentials",
    "Settings",
    "load_before_consent",
    "load_settings",
    "parse_settings",
    "settings_path",
]

"""Read the settings from `sellerflow.toml` and the environment, and name the key that is wrong."""

import os
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from sellerflow.errors import SettingsError
from sellerflow.settings.model import Settings

Values = dict[str, Any]
"""Settings that have not been checked, as nested tables."""


class _Environment(EnvSettingsSource):
    def decode_complex_value(self, field_name: str, field: FieldInfo, value: Any) -> Any:
        """Pass on text that is not JSON, so that the model refuses it with an error that names the whole key."""
        try:
            return super().decode_complex_value(field_name, field, value)
        except ValueError:
            return value


class _Variables(BaseSettings, Settings):
    """Tells `_Environment` which variables there are. It validates nothing, so its schema is never built."""

    model_config = SettingsConfigDict(
        env_prefix="SELLERFLOW_", env_nested_delimiter="__", env_ignore_empty=True, defer_build=True
    )


def settings_path() -> Path:
    """The file that `SELLERFLOW_CONFIG` names, or else `sellerflow.toml` in the working folder."""
    return Path(os.environ.get("SELLERFLOW_CONFIG") or "sellerflow.toml").expanduser()


def load_settings(path: Path | None = None) -> Settings:
    """Read the settings file, lay the environment over it, and check the result.

    Raises:
        SettingsError: with one line that names the key.
    """
    return _load(path, before_consent=False)[0]


def load_before_consent() -> tuple[Settings, set[str]]:
    """The settings, and the accounts that lack a usable Ads refresh token. Those get a placeholder for it."""
    return _load(None, before_consent=True)


def environment_values() -> Values:
    """What the environment lays over the file, in the file's shape."""
    return _Environment(_Variables)()


def merge_values(lower: Values, upper: Values) -> Values:
    """Lay one set of values over another, table by table, as the environment is laid over the file."""
    return lower | {
        key: merge_values(lower[key], value)
        if isinstance(value, dict) and isinstance(lower.get(key), dict)
        else value
        for key, value in upper.items()
    }


def with_placeholder_tokens(values: Values, accounts: Iterable[str]) -> Values:
    """Give these accounts an Ads refresh token that passes validation, until consent yields a real one."""
    tokens = {name: {"ads": {"refresh_token": "awaiting-consent"}} for name in accounts}
    return merge_values(values, {"accounts": tokens}) if tokens else values


def _load(path: Path | None, *, before_consent: bool) -> tuple[Settings, set[str]]:
    optional = path is None and not os.environ.get("SELLERFLOW_CONFIG")
    path = path or settings_path()
    in_file = {} if optional and not path.exists() else read_values(path)
    if unknown := sorted(in_file.keys() - Settings.model_fields.keys()):
        raise SettingsError(f"{unknown[0]}: unknown setting")
    variables = environment_values()
    awaiting = _accounts_without_token(merge_values(in_file, variables)) if before_consent else set()
    in_file = with_placeholder_tokens(in_file, awaiting)
    try:
        settings = Settings.model_validate(merge_values(in_file, variables))
    except ValidationError as error:
        raise SettingsError(f"{_settings_error(error)}{_stray_variables(in_file, error)}") from None
    if not settings.accounts:
        why = (
            f"{path} has none. Add an [accounts.NAME] table, or remove the file and run `sellerflow init`"
            if path.exists()
            else f"there is no {path} in this folder. Run `sellerflow init`"
        )
        raise SettingsError(f"accounts: no account is set, because {why}")
    return settings, awaiting


def account_variables(account: str) -> list[str]:
    """The environment variables that set keys of an account, a whole table in JSON included."""
    own = f"sellerflow_accounts__{account}__"
    return sorted(
        name
        for name, value in os.environ.items()
        if (value and f"{name.lower()}__".startswith(own))
        or (name.lower() == "sellerflow_accounts" and f'"{account}"' in value.lower())
    )


def _stray_variables(values: Values, error: ValidationError) -> str:
    """Explain an incomplete account that exists only because variables still have an account's former name."""
    in_file = values.get("accounts")
    for problem in error.errors():
        match problem["loc"]:
            case ("accounts", str(name), "seller_id") if isinstance(in_file, dict) and name not in in_file:
                return (
                    f". The settings file has no account {name}, which comes from "
                    f"{', '.join(account_variables(name))}. After a rename, variables need the new name too"
                )
    return ""


def _accounts_without_token(values: Values) -> set[str]:
    try:
        Settings.model_validate(values)
    except ValidationError as error:
        return {str(problem["loc"][1]) for problem in error.errors() if _is_ads_token(problem)}
    return set()


def _is_ads_token(problem: ErrorDetails) -> bool:
    return problem["loc"][2:] == ("ads", "refresh_token")


def parse_settings(values: Mapping[str, Any]) -> Settings:
    """Check settings given as nested mappings. The environment plays no part."""
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        raise _settings_error(error) from None


def read_values(path: Path) -> Values:
    """The file's values, unchecked."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        fix = ". Run `sellerflow init` to write it" if isinstance(error, FileNotFoundError) else ""
        raise SettingsError(f"cannot read the settings file {path}: {error.strerror}{fix}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text: save it again as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}") from None


def _settings_error(error: ValidationError) -> SettingsError:
    # Unknown keys come first. A misspelt key also makes the right one missing, but the misspelling is the cause.
    problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    return SettingsError("; ".join(map(_explain, problems[:5])))


def _explain(problem: ErrorDetails) -> str:
    key = ".".join(part for part in problem["loc"] if isinstance(part, str) and part != "[key]")
    reason = {
        "extra_forbidden": "unknown setting",
        "missing": "required, and not set",
        "model_type": "must be a table",
        "dict_type": "must be a table",
        "list_type": 'must be a list, such as ["a", "b"]',
        "too_short": "must not be empty",
    }.get(problem["type"], problem["msg"].removeprefix("Value error, ").replace("Input should", "must"))
    if _is_ads_token(problem):
        reason += ". Run `sellerflow auth ads` to get one"
    return " ".join((f"{key}: {reason}" if key else reason).split())

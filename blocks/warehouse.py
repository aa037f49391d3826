"""The warehouse as a SQLAlchemy Connector block. It is stored in components, since the UI does not mask a URL."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlencode

from psycopg.conninfo import conninfo_to_dict
from pydantic import SecretStr

from sellerflow.errors import SettingsError

_COMPONENTS = {
    "username": "user",
    "password": "password",
    "database": "dbname",
    "host": "host",
    "port": "port",
}


def warehouse_data(url: SecretStr) -> dict[str, Any]:
    """Block data, with the password in clear."""
    rest = {name: str(value) for name, value in conninfo_to_dict(url.get_secret_value()).items()}
    components: dict[str, Any] = {"driver": "postgresql+psycopg"}
    # SQLAlchemy takes a list of hosts only in the query.
    several = "," in rest.get("host", "") + rest.get("port", "")
    for component, name in _COMPONENTS.items():
        if name in rest and not (several and name in ("host", "port")):
            value = rest.pop(name)
            components[component] = int(value) if name == "port" and value.isdecimal() else value
    return {"connection_info": components | ({"query": rest} if rest else {})}


def warehouse_url(data: Mapping[str, Any]) -> str:
    info = data.get("connection_info")
    if not (info.get("driver") if isinstance(info, Mapping) else info):
        raise SettingsError("database_url: its block has been emptied, which `sellerflow deploy` undoes")
    if not isinstance(info, Mapping):
        return str(info)
    parts = {name: info[component] for component, name in _COMPONENTS.items() if info.get(component)}
    parts |= (info.get("query") or {}) | (data.get("connect_args") or {})
    return f"{info.get('driver')}://?{urlencode(parts, quote_via=quote)}"

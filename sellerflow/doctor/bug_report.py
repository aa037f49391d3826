"""What a bug report needs, with no secret: versions, settings, findings, and how Amazon answered each call."""

import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from importlib.metadata import requires, version
from typing import Any
from urllib.parse import unquote

import httpx
from pydantic import SecretStr

from sellerflow.core.text import quote
from sellerflow.ingest.probes import Findings, Result
from sellerflow.settings import Settings

_HIDDEN = "**********"
_REQUEST_IDS = ("x-amzn-requestid", "x-amz-rid", "x-amz-request-id")
_PASSWORD = re.compile(r"://[^:/]*:(.+)@|password=([^&;]+)", re.IGNORECASE)
# A shorter secret also occurs inside ordinary words. Hiding it there would garble them, and reveal what it is.
_MIN_SECRET_LENGTH = 6


class CallLog(list[Mapping[str, object]]):
    async def record(self, response: httpx.Response) -> None:
        """An httpx response hook. It keeps no query, header or body, any of which can hold a token."""
        code = None
        if response.is_error:
            await response.aread()
            with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
                body = response.json()
                code = quote(body.get("error") or body.get("code") or body["errors"][0]["code"])
        request_id = next(
            (quote(response.headers[name]) for name in _REQUEST_IDS if name in response.headers), None
        )
        request = response.request
        call = {"method": request.method, "host": request.url.host, "path": request.url.path}
        self.append(call | {"status": response.status_code, "error_code": code, "request_id": request_id})


def without_secrets(findings: Findings, settings: Settings) -> Findings:
    """Blank any secret of the settings that a server or a driver has quoted back."""
    secrets = {each for each in _find_secrets(settings.model_dump()) if len(each) >= _MIN_SECRET_LENGTH}

    def hide_secrets(text: str) -> str:
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, _HIDDEN)
        return text

    return {name: replace(finding, detail=hide_secrets(finding.detail)) for name, finding in findings.items()}


def bug_report(settings: Settings | None, findings: Findings, calls: CallLog) -> dict[str, Any]:
    needed = [re.split(r"[^\w-]", line)[0] for line in requires("sellerflow") or () if ";" not in line]
    return {
        "ok": all(finding.result is not Result.FAILED for finding in findings.values()),
        "versions": {"python": platform.python_version()}
        | {name: version(name) for name in ("sellerflow", *needed)},
        "platform": platform.platform(),
        "checks": [
            {"name": name} | {key: value or None for key, value in asdict(finding).items()}
            for name, finding in findings.items()
        ],
        "amazon_calls": calls,
        "settings": settings and _hide_embedded_secrets(settings.model_dump(mode="json")),
    }


def _find_secrets(value: object) -> Iterator[str]:
    if isinstance(value, SecretStr):
        yield (text := value.get_secret_value())
        for password in (found[1] or found[2] for found in _PASSWORD.finditer(text)):
            yield from (password, unquote(password))
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _find_secrets(part)


def _hide_embedded_secrets(value: object, key: str = "") -> object:
    """Pydantic has masked the secret fields, but a query or an address may also contain a secret."""
    if isinstance(value, dict):
        return {name: _hide_embedded_secrets(part, name) for name, part in value.items()}
    if isinstance(value, str) and key == "query":
        return _HIDDEN
    if isinstance(value, str) and key in ("endpoint", "token_url"):
        return re.sub(r"(?<=://).*@", "", value).partition("?")[0]
    return value

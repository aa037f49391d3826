"""The kinds of value that settings take."""

import re
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PlainSerializer,
    SecretStr,
    WithJsonSchema,
)

from sellerflow.core.durations import format_duration, parse_duration
from sellerflow.core.marketplaces import MARKETPLACES, country_code


class Table(BaseModel):
    """One table of the settings. The docstring under a field is its help text, which the block forms show."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        str_strip_whitespace=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        validate_default=True,
    )


def _positive(duration: timedelta) -> timedelta:
    if not duration:
        raise ValueError("must be more than zero")
    return duration


def _marketplace(text: str) -> str:
    code = country_code(text)
    if code not in MARKETPLACES:
        raise ValueError(f"{text!r} is not a marketplace; use one of {', '.join(MARKETPLACES)}")
    return code


def _pools(texts: list[str]) -> list[str]:
    # Prefect's block form sends an empty item if the user added one and left it blank.
    pools = [sorted(map(country_code, text.split("+"))) for text in texts if text]
    codes = [code for pool in pools for code in pool]
    for code in codes:
        if code not in MARKETPLACES:
            raise ValueError(f'{code!r} is not a marketplace. Write each pool as "CA" or "US+MX"')
        if codes.count(code) > 1:
            raise ValueError(f"{code} is named twice, but a marketplace is in one pool")
    return ["+".join(pool) for pool in pools]


def _currency(text: str) -> str:
    if not re.fullmatch("[A-Z]{3}", code := text.strip().upper()):
        raise ValueError(f"{text!r} is not a currency's code, such as EUR or USD")
    return code


def _one_word(text: str) -> str:
    if not (text and text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("must be one word of plain characters, as Amazon shows it")
    return text


def _secret_word(secret: SecretStr) -> SecretStr:
    return SecretStr(_one_word(secret.get_secret_value().strip()))


def _endpoint(url: str) -> str:
    parts = urlsplit(url)
    local = parts.scheme == "http" and parts.hostname in ("127.0.0.1", "localhost", "::1")
    if not (local or (parts.scheme == "https" and parts.hostname)) or parts.port == 0:
        raise ValueError("must be an https URL, or an http one on this machine")
    return url.rstrip("/")


def _redis_url(secret: SecretStr) -> SecretStr:
    url = secret.get_secret_value().strip()
    if not re.fullmatch(r"rediss?://([^@/?#]*@)?([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?(/\d*)?(\?.*)?", url):
        raise ValueError("must look like redis://:PASSWORD@HOST:6379/0, with the password percent-encoded")
    return SecretStr(url)


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('must be a time zone name such as "UTC" or "Europe/Berlin"') from None
    return name


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration, when_used="json"),
    WithJsonSchema({"type": "string"}),
]
Interval = Annotated[Duration, AfterValidator(_positive)]
MarketplaceCode = Annotated[str, AfterValidator(_marketplace)]
FbaPools = Annotated[list[str], AfterValidator(_pools)]
CurrencyCode = Annotated[str, AfterValidator(_currency)]
Word = Annotated[str, AfterValidator(_one_word)]
SecretWord = Annotated[SecretStr, AfterValidator(_secret_word)]
Endpoint = Annotated[str, AfterValidator(_endpoint)]
RedisUrl = Annotated[SecretStr, AfterValidator(_redis_url)]
ZoneName = Annotated[str, AfterValidator(_zone)]

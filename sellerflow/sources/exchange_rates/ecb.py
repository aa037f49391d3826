"""Download and read the file that holds all of the European Central Bank's reference rates."""

import asyncio
import csv
import io
import re
import zipfile
import zlib
from datetime import date
from decimal import Decimal

import httpx

from sellerflow.core.days import DAY
from sellerflow.core.text import quote
from sellerflow.errors import AnswerLost, EmptyReport, MalformedReport, Refused
from sellerflow.runtime import Runtime
from sellerflow.sources.exchange_rates.stored import ENDPOINT_FIX

Published = dict[date, dict[str, Decimal]]
"""For each day on which the bank published, the units per euro of each currency that had a rate."""

_FOLDER = "https://www.ecb.europa.eu/stats/eurofxref"
_FILE = "eurofxref-hist.zip"
_MAX_BYTES = 16 << 20
"""For the download and for the CSV in it, which grows by about 70 kB a year."""
_PER_DOLLAR = {"AED": Decimal("3.6725"), "SAR": Decimal("3.75")}
_RATE = re.compile(r"(?=.*[1-9])[0-9]{1,12}(\.[0-9]{1,12})?")
_UNREADABLE = (ValueError, csv.Error, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)


async def fetch_rates(runtime: Runtime) -> Published:
    content = await _download(runtime.http, runtime.settings.exchange_rates.endpoint or _FOLDER)
    try:
        published = await asyncio.to_thread(_parse, content, runtime.clock.now().date() + DAY)
    except _UNREADABLE as error:
        raise MalformedReport(f"the download is not the ECB's {_FILE}: {quote(str(error))}") from None
    if not published:
        raise EmptyReport(f"{_FILE} is empty of rates. {ENDPOINT_FIX}")
    return published


async def _download(http: httpx.AsyncClient, folder: str) -> bytes:
    content = bytearray()
    try:
        async with http.stream("GET", f"{folder}/{_FILE}", follow_redirects=True) as response:
            answered = f"{response.url.host} answered {response.status_code} when asked for {_FILE}"
            if response.is_server_error or response.status_code == 429:
                raise AnswerLost(answered)
            if not response.is_success:
                raise Refused(f"{answered}. {ENDPOINT_FIX}", response.status_code)
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > _MAX_BYTES:
                    raise MalformedReport(f"the download of {_FILE} is larger than {_MAX_BYTES >> 20} MiB")
    except httpx.RequestError as error:
        cause = quote(str(error)) or type(error).__name__
        raise AnswerLost(f"{_FILE} could not be downloaded from {error.request.url.host} ({cause})") from None
    return bytes(content)


def _parse(content: bytes, latest_day: date) -> Published:
    rows = (row for row in csv.reader(io.StringIO(_unzip(content), newline="")) if row)
    first, *codes = next(rows, [""])
    # Each line ends in a comma, so the last column has no name.
    if first != "Date" or "USD" not in codes or not all(re.fullmatch("([A-Z]{3})?", code) for code in codes):
        raise ValueError(f"its header is {','.join([first, *codes])!r}")
    published: Published = {}
    for text, *cells in rows:
        day = date.fromisoformat(text)
        listed = {
            code: cell for code, cell in zip(codes, cells, strict=False) if code and cell not in ("N/A", "")
        }
        is_sound = len(cells) == len(codes) and all(map(_RATE.fullmatch, listed.values()))
        if not is_sound or day > latest_day or day in published:
            raise ValueError(f"it has the line {','.join([text, *cells])!r}")
        rates = {code: Decimal(cell) for code, cell in listed.items()}
        pegged = {code: peg * rates["USD"] for code, peg in _PER_DOLLAR.items() if "USD" in rates}
        published[day] = pegged | rates | {"EUR": Decimal(1)}
    return published


def _unzip(content: bytes) -> str:
    if not content.startswith(b"PK"):
        raise ValueError(f"it begins with {content[:200].decode(errors='replace')!r}")
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if len(members := archive.infolist()) != 1:
            raise ValueError(f"it holds {len(members)} files, and not one")
        with archive.open(members[0]) as member:
            if len(text := member.read(_MAX_BYTES + 1)) > _MAX_BYTES:
                raise ValueError(f"it unpacks to more than {_MAX_BYTES >> 20} MiB")
    return text.decode("utf-8-sig")

"""Load a report file as a pull does after its download. With no file, do everything but the load."""

import asyncio
import sys
from contextlib import aclosing
from datetime import UTC, date, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from sellerflow.core.days import Window
from sellerflow.ingest.reports.requests import store_request
from sellerflow.sources.ads.profiles import Profile
from sellerflow.sources.ads.reporting.load import load_report
from sellerflow.sources.ads.reporting.specs import new_spec
from sellerflow.sources.ads.reporting.v3 import v3_rows
from sellerflow.sources.ads.reports import REPORTS
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.connection import Warehouse
from sellerflow.warehouse.coverage import SourceKey, read_coverage, register
from sellerflow.warehouse.migrate import migrate


async def main(database: str, *paths: str) -> None:
    now, window = datetime.now(UTC), Window(date(2026, 10, 1), date(2026, 10, 30))
    key = SourceKey("1", "SP", "campaigns")
    async with aclosing(Warehouse(database)) as warehouse:
        await migrate(warehouse)
        await register(warehouse, "ads", {key: window.start}, now)
        profile = Profile("1", "eu", "DE", "EUR", ZoneInfo("Europe/Paris"), "seller")
        source = AdsSource(
            profile, "SP", REPORTS["campaigns"], "v3", (await read_coverage(warehouse, "ads"))[key]
        )
        spec = new_spec("v3", "eu", [source], window, now)
        for path in paths:
            request = await store_request(warehouse, spec, window, path, now)
            with Path(path).open("rb") as file:
                await load_report(warehouse, spec, request, v3_rows(source, [file]), now)


asyncio.run(main(*sys.argv[1:]))

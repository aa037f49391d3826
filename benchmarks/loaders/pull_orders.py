"""Pull one day's orders as `backfill --start --end` does, without Prefect: request, poll, download and load."""

import asyncio
import sys
import tomllib
from datetime import date
from pathlib import Path

from sellerflow.core.days import Window
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.planner import Planner
from sellerflow.runtime import open_runtime
from sellerflow.settings import parse_settings


async def main(day: date) -> None:
    async with open_runtime(parse_settings(tomllib.loads(Path("sellerflow.toml").read_text()))) as runtime:
        (pull,) = (await Planner(runtime, Scope(source="orders")).reread(Window(day, day))).pulls
        await pull.run()


asyncio.run(main(date.fromisoformat(sys.argv[1])))

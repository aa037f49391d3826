"""Pull one day of one source as `backfill --start --end` does, without Prefect."""

import asyncio
import sys
import tomllib
from dataclasses import replace
from datetime import date
from pathlib import Path

from sellerflow.amazon import finances
from sellerflow.core.days import Window
from sellerflow.ingest.scope import Scope
from sellerflow.jobs.planner import Planner
from sellerflow.runtime import open_runtime
from sellerflow.settings import parse_settings


async def main(source: str, day: date) -> None:
    async with open_runtime(parse_settings(tomllib.loads(Path("sellerflow.toml").read_text()))) as runtime:
        (pull,) = (await Planner(runtime, Scope(source=source)).reread(Window(day, day))).pulls
        await pull.run()


# The benchmark lifts the sandbox's quota, and this lifts our own count of it.
finances.LIST_TRANSACTIONS = replace(finances.LIST_TRANSACTIONS, per_second=1000)
asyncio.run(main(sys.argv[1], date.fromisoformat(sys.argv[2])))

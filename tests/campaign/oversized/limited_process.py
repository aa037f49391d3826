"""Gives the product oversized input under limits on memory and CPU time, and prints its error messages.

Usage: python limited_process.py JOB ARGUMENT..., in a folder that has a sellerflow.toml.
"""

import asyncio
import json
import resource
import sys
import tempfile
from datetime import timedelta

from sellerflow.amazon.transport import download, new_client
from sellerflow.errors import SellerflowError
from sellerflow.feeds import enqueue
from sellerflow.feeds.send.sender import send
from sellerflow.jobs.planner import Planner
from sellerflow.runtime import open_runtime
from sellerflow.settings import load_settings
from sellerflow.sources.ads.reporting.parse import MAX_DOWNLOAD_BYTES

MAX_MEMORY = 600 << 20
MAX_CPU_SECONDS = 30


async def error_message(work):
    try:
        await work
    except SellerflowError as error:
        return str(error)
    return "accepted"


async def ad_reports():
    async with open_runtime(load_settings()) as runtime:
        planner = Planner(runtime)
        for discovery in planner.discoveries():
            await discovery.run()
        return {pull.name: await error_message(pull.run()) for pull in (await planner.night()).pulls}


async def feed_reports():
    async with open_runtime(load_settings()) as runtime:
        return (await send(runtime, "eu")).warnings


async def feed_files(*names):
    return {
        name: await error_message(asyncio.to_thread(enqueue, name.partition("-")[0], name, account="eu"))
        for name in names
    }


async def downloads(announced, endless):
    async with new_client() as http:
        with tempfile.TemporaryFile() as file:
            first = await error_message(
                download(http, announced, file, limit=MAX_DOWNLOAD_BYTES, within=timedelta(minutes=5))
            )
            return [
                first,
                file.tell(),
                await error_message(
                    download(http, endless, file, limit=8 << 20, within=timedelta(minutes=5))
                ),
            ]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))
    print(json.dumps(asyncio.run(globals()[sys.argv[1]](*sys.argv[2:]))))

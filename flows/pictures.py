"""Publish the report's pictures as artifacts."""

import asyncio
import re

from prefect import get_run_logger
from prefect.artifacts import acreate_image_artifact

from flows.context import current_runtime
from flows.summaries import store
from sellerflow.report.contents import read_sections
from sellerflow.report.rendering import render_image

_TIMEOUT_SECONDS = 20


async def publish_pictures() -> None:
    """Pictures that fail or take too long cost a line in the log, and nothing else."""
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS), current_runtime() as runtime:
            sections = await read_sections(runtime, runtime.clock.now())
            for section in sections:
                if section.pictures:
                    key = re.sub(r"[^a-z0-9]", "-", f"report-{section.key}".lower())
                    about = f"{section.title}. {section.about}"
                    await acreate_image_artifact(render_image(section), key=key, description=about)
            if tables := [section.summary for section in sections if section.summary]:
                await store("report-tables", tables)
    except Exception as error:
        get_run_logger().warning("The pictures could not be published (%s)", type(error).__name__)

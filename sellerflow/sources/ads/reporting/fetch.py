"""Download the parts of a finished report to temporary files."""

import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from functools import partial
from typing import IO

from sellerflow.amazon.ads import ReportState
from sellerflow.amazon.transport import LinkRefused, download
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.parse import MAX_DOWNLOAD_BYTES


@asynccontextmanager
async def fetched(
    context: AdsContext, state: ReportState, poll: Callable[[], Awaitable[ReportState | None]]
) -> AsyncIterator[list[IO[bytes]]]:
    """A v1 link can expire while earlier parts download, so each part may ask once for new links."""
    within = context.runtime.settings.ads.load_timeout
    fetch = partial(download, context.runtime.http, limit=MAX_DOWNLOAD_BYTES, within=within)
    async with context.download_slots:
        with ExitStack() as stack:
            links = state.links
            files: list[IO[bytes]] = [stack.enter_context(tempfile.TemporaryFile()) for _ in links]
            for index, file in enumerate(files):
                try:
                    await fetch(links[index], file)
                except LinkRefused:
                    if not (fresh := await poll()) or len(fresh.links) != len(links):
                        raise
                    links = fresh.links
                    await fetch(links[index], file)
                file.seek(0)
            yield files

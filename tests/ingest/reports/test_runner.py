"""The report runner, with an API that has nothing to do with ads."""

import asyncio
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sellerflow.amazon.report_state import ReportState
from sellerflow.core.days import Window
from sellerflow.errors import ReportPending
from sellerflow.ingest.pulls import PullResult
from sellerflow.ingest.reports.requests import ReportSpec, close_request, store_request
from sellerflow.ingest.reports.runner import Limits, ReportRunner
from tests.support.shop import failures

WEEK = Window(date(2026, 10, 26), date(2026, 11, 1))
HOUR = timedelta(hours=1)


class Storage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain; charset=Cp1252")
        self.end_headers()
        self.wfile.write(f"Kärcher\t{self.path}".encode("cp1252"))


@pytest.fixture
def storage():
    with ThreadingHTTPServer(("127.0.0.1", 0), Storage) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@dataclass
class Returns:
    id: int = 1000

    def available(self, now):
        return WEEK


class ReturnsApi:
    """Each report is ready 90 minutes after its request."""

    def __init__(self, runtime, storage):
        self.runtime, self.storage = runtime, storage
        self.created, self.polled, self.loaded = [], [], []

    async def create(self, spec, window, deadline):
        self.created.append(window)
        report_id = f"R{len(self.created)}"
        return await store_request(self.runtime.warehouse, spec, window, report_id, self.runtime.clock.now())

    async def start(self, spec, request, deadline):
        return request

    async def state(self, spec, request):
        self.polled.append(request.report_id)
        if self.runtime.clock.now() < request.requested_at + 1.5 * HOUR:
            return ReportState("queued", request.requested_at)
        return ReportState("done", request.requested_at, links=(f"{self.storage}/{request.report_id}",))

    async def load(self, request, parts):
        self.loaded += [part.file.read().decode(part.charset) for part in parts]
        await close_request(self.runtime.warehouse, request, "loaded", self.runtime.clock.now())
        return PullResult(rows=1)


async def test_another_sources_report_is_created_polled_resumed_and_downloaded(shop, clock, storage):
    shop.amazon.ads.queue_time = timedelta()
    limits = Limits(HOUR / 2, 3 * HOUR, HOUR, 1000, asyncio.Semaphore())
    async with shop.runtime() as runtime:
        api = ReturnsApi(runtime, storage)

        def run_for_an_hour():
            spec = ReportSpec("eu returns", "returns", "eu", (Returns(),), WEEK, clock.now())
            return ReportRunner(runtime, api, spec, limits, api.load).run(clock.now() + HOUR)

        with pytest.raises(ReportPending):
            await run_for_an_hour()
        assert not failures(await shop.backfill())

        assert await run_for_an_hour() == PullResult(rows=1)

    assert (api.created, api.polled, api.loaded) == ([WEEK], ["R1"] * 5, ["Kärcher\t/R1"])
    stored = shop.query("SELECT outcome, queue_time FROM sellerflow.report_requests WHERE api = 'returns'")
    assert stored == [("loaded", 1.5 * HOUR)]
    # Ads have neither resumed that request, nor taken its wait for one of theirs.
    assert {verdict.state for verdict in (await shop.health()).verdicts} == {"healthy"}

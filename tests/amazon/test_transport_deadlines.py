"""The deadline of a call to Amazon covers the whole call, even if the answer keeps trickling in."""

import asyncio
import io
from datetime import timedelta

import pytest

from sellerflow.amazon.transport import download, new_client, send
from sellerflow.errors import AnswerLost


@pytest.fixture(params=["headers", "body"])
async def trickling(request, monkeypatch):
    """The URL of a server that sends a byte every ten seconds for an hour. The event loop's clock skips the waits."""
    loop = asyncio.get_running_loop()
    real, skipped = loop.time, [0]
    monkeypatch.setattr(loop, "time", lambda: real() + skipped[0])
    start = {"headers": b"X-Slow: ", "body": b"Content-Length: 999\r\n\r\n"}[request.param]

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n" + start)
        while skipped[0] < 3600 and not reader.at_eof() and not writer.is_closing():
            writer.write(b"x")
            await asyncio.sleep(0.002)
            skipped[0] += 10
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/?X-Amz-Signature=secret"


async def test_an_answer_that_trickles_is_given_up_as_lost(trickling):
    async with new_client() as http:
        with pytest.raises(AnswerLost, match=r"^Amazon took more than 90s while polling$"):
            await send(http, "while polling", "GET", trickling)


async def test_a_download_that_trickles_is_given_up(trickling):
    async with new_client() as http:
        with pytest.raises(AnswerLost, match=r"^Amazon took more than 5m while downloading a report$"):
            await download(http, trickling, io.BytesIO(), limit=1000, within=timedelta(minutes=5))

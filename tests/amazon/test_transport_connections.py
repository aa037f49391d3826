"""Calls that Amazon leaves unanswered do not make other calls wait for a connection."""

import asyncio
import resource

import pytest

from sellerflow.amazon.transport import new_client, send


@pytest.fixture
def few_open_files():
    """The default of macOS."""
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.usefixtures("few_open_files")
async def test_a_call_is_answered_while_three_hundred_are_not():
    arrived, released = asyncio.Semaphore(0), asyncio.Event()

    async def answer(reader, writer):
        if b"/slow" in await reader.readuntil(b"\r\n\r\n"):
            arrived.release()
            await released.wait()
        writer.write(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", backlog=300) as server, new_client() as http:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        slow = asyncio.gather(*(send(http, "", "PATCH", f"{url}/slow") for _ in range(300)))
        try:
            async with asyncio.timeout(30):
                for _ in range(300):
                    await arrived.acquire()
                assert (await send(http, "", "PATCH", url)).status_code == 204
        finally:
            released.set()
            await slow

"""Makes each of httpx's calls a step. It is still real HTTP, made by the blocking transport in a thread."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import NamedTuple

import httpx


class _Hold(NamedTuple):
    work: object
    ended: threading.Event


class _Body(httpx.AsyncByteStream):
    """An answer that has been read to its end, or to the error that cut it off."""

    def __init__(self, stream):
        self._chunks, self._error = [], None
        try:
            self._chunks.extend(stream)
        except httpx.TransportError as error:
            self._error = error
        finally:
            stream.close()

    async def __aiter__(self):
        yield b"".join(self._chunks)
        if self._error:
            raise self._error


class HttpSteps:
    def __init__(self, loop, patch):
        self._loop, self._transport, self._thread = loop, httpx.HTTPTransport(), ThreadPoolExecutor(1)
        self._news, self._one_at_a_time = SimpleQueue(), asyncio.Lock()
        patch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", self._call)

    def close(self):
        self._thread.shutdown(wait=False)
        self._transport.close()

    def hold(self, work):
        """For the server's thread: leave the present call unanswered while the loop runs a coroutine."""
        self._news.put(hold := _Hold(work, threading.Event()))
        hold.ended.wait()

    async def _call(self, request):
        await request.aread()
        text = f"{request.method} {request.url.path}"
        await self._loop.step(text)
        # A call that has left arrives, even if its task is cancelled.
        outcome = await asyncio.shield(self._exchange(request))
        error = outcome.exception()
        await self._loop.step(f"{text} -> {type(error).__name__ if error else outcome.result().status_code}")
        return outcome.result()

    async def _exchange(self, request):
        async with self._one_at_a_time:
            self._thread.submit(self._send, request).add_done_callback(self._news.put)
            while isinstance(news := self._news.get(), _Hold):
                try:
                    await asyncio.wait([asyncio.create_task(news.work)])
                finally:
                    news.ended.set()
            return news

    def _send(self, request):
        response = self._transport.handle_request(request)
        response.stream = _Body(response.stream)
        return response

"""Serves an ASGI application on loopback from a background thread, without logging."""

import asyncio
import logging
import socket
import threading
from contextlib import suppress

from starlette.types import ASGIApp
from uvicorn import Config
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState

# A Prefect server in this process uses uvicorn's own loggers too, so we must not reconfigure those.
_SILENT = logging.Logger("sandbox", logging.CRITICAL + 1)
# Long, so that the server never closes an idle connection just as a test reuses it.
_KEEP_ALIVE_SECONDS = 86_400


class _Connection(H11Protocol):
    """Gives the application `request.state.hang_up`, since ASGI has no way to break a connection."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.logger = _SILENT
        self.access_log = False
        self.app_state = {"hang_up": self._hang_up}
        super().connection_made(transport)
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def _hang_up(self, last_bytes: bytes) -> None:
        self.cycle.disconnected = True
        self.transport.write(last_bytes)
        self.transport.close()


class Server:
    """Runs uvicorn's protocol without its main loop, which takes a fifth of a second to stop."""

    def __init__(self, app: ASGIApp, port: int) -> None:
        self._config = Config(
            app,
            http=_Connection,
            ws="none",
            lifespan="off",
            log_config=None,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        )
        self._config.load()
        self._socket = socket.create_server(("127.0.0.1", port), backlog=1024)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="sandbox", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        with suppress(RuntimeError):  # The loop is closed already if the thread failed.
            self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def _run(self) -> None:
        with asyncio.Runner(debug=False, loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve())

    async def _serve(self) -> None:
        state = ServerState()
        listener = await self._loop.create_server(
            lambda: _Connection(self._config, state, {}), sock=self._socket, backlog=1024
        )
        await self._stopping.wait()
        listener.close()
        await asyncio.sleep(0)
        while state.connections:
            for connection in list(state.connections):
                connection.transport.abort()
            await asyncio.sleep(0)

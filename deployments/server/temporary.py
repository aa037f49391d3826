"""The process of a command's temporary Prefect server. Argument: the file descriptor of its listening socket."""

import gc
import socket
import sys

if __name__ == "__main__":
    # Importing the server makes many objects and hardly any garbage.
    gc.disable()
    import uvicorn
    from prefect.server.api.server import create_app

    app = create_app(ephemeral=True, final=True)
    gc.freeze()
    gc.enable()
    # Without the protocol's number, asyncio would leave Nagle's algorithm on.
    listener = socket.socket(proto=socket.IPPROTO_TCP, fileno=int(sys.argv[1]))
    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).run([listener])

"""The server process of `sellerflow up`: Prefect's own application, behind a check of the Host header.

Prefect has no such check, and without one a web page can point its own name at 127.0.0.1 and read the API.
Arguments: the port, then the allowed hosts.
"""

import sys

import uvicorn
from prefect.server.api.server import create_app
from prefect.settings import get_current_settings
from starlette.middleware.trustedhost import TrustedHostMiddleware

if __name__ == "__main__":
    port, *allowed_hosts = sys.argv[1:]
    server = get_current_settings().server
    uvicorn.run(
        TrustedHostMiddleware(create_app(final=True), allowed_hosts, www_redirect=False),
        host="127.0.0.1",
        port=int(port),
        timeout_keep_alive=server.api.keepalive_timeout,
        ws_ping_interval=server.api.websocket_ping_interval,
        ws_ping_timeout=server.api.websocket_ping_timeout,
        log_level=server.logging_level.lower(),
    )

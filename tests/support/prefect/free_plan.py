"""A proxy on loopback that refuses what Prefect Cloud's free plan refuses, in front of a real server.

The status and message for a pool and a deployment are those that Prefect's client looks for. Cloud's message for
an automation is unknown, and is modelled on a deployment's.
"""

import json
import re
import socket
import threading
from contextlib import contextmanager, suppress
from itertools import takewhile
from socketserver import StreamRequestHandler, ThreadingTCPServer

LIMIT = 5


class _Handler(StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.connection)
        address = self.server.site.base_url
        with socket.create_connection((address.host, address.port)) as upstream, suppress(OSError):
            threading.Thread(target=self._answer, args=[upstream], daemon=True).start()
            while head := b"".join(takewhile(bytes.strip, self.rfile)):
                length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
                body = self.rfile.read(int(length[1])) if length else b""
                if detail := self._refusal(head.decode()):
                    answer = json.dumps({"detail": detail}).encode()
                    self.wfile.write(
                        b"HTTP/1.1 403 Forbidden\r\nContent-Length: %d\r\n\r\n%s" % (len(answer), answer)
                    )
                    continue
                upstream.sendall(head + b"\r\n" + body)
                while b"upgrade: websocket" in head.lower() and (frames := self.rfile.read1()):
                    upstream.sendall(frames)
            upstream.shutdown(socket.SHUT_RDWR)

    def _answer(self, upstream):
        with suppress(OSError):
            while data := upstream.recv(65536):
                self.connection.sendall(data)
            self.connection.shutdown(socket.SHUT_RDWR)

    def _refusal(self, head):
        if (
            not (creating := re.match(r"POST /api/(\w+)/ ", head))
            or (kind := creating[1]) not in self.server.kinds
        ):
            return None
        if kind == "work_pools":
            return "Your plan does not support hybrid or push work pools."
        if len(self.server.site.find(kind)) >= LIMIT:
            return f"You have reached the maximum number of {kind} for your workspace. Current limit: {LIMIT} {kind}."
        return None


@contextmanager
def free_plan(site, kinds=("work_pools", "deployments", "automations")):
    """Yields the API's address. On exit it drops every connection, as a server that is killed would."""
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.site, proxy.kinds, proxy.daemon_threads = site, kinds, True
        proxy.connections = []
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}/api"
        finally:
            proxy.shutdown()
            proxy.socket.close()
            for connection in proxy.connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

"""A proxy on loopback, in front of a real Prefect server, that can refuse to create an object."""

import json
import re
import socket
import threading
from contextlib import contextmanager, suppress
from itertools import takewhile
from socketserver import StreamRequestHandler, ThreadingTCPServer


class _Handler(StreamRequestHandler):
    def handle(self):
        self.server.connections.append(self.connection)
        address = self.server.site.base_url
        with socket.create_connection((address.host, address.port)) as upstream, suppress(OSError):
            threading.Thread(target=self._answer, args=[upstream], daemon=True).start()
            while head := b"".join(takewhile(bytes.strip, self.rfile)):
                length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
                body = self.rfile.read(int(length[1])) if length else b""
                creating = re.match(r"POST /api/(\w+)/ ", head.decode())
                if creating and (refusal := self.server.refusal(creating[1])):
                    status, answer = refusal[0], json.dumps({"detail": refusal[1]}).encode()
                    self.wfile.write(
                        b"HTTP/1.1 %d Refused\r\nContent-Length: %d\r\n\r\n%s" % (status, len(answer), answer)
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


@contextmanager
def refusing_proxy(site, refusal):
    """Yields the API's address. On exit it drops every connection, as a server that is killed would.

    `refusal` gets the kind of object, such as "task_runs", and returns None or a status with its reason.
    """
    with ThreadingTCPServer(("127.0.0.1", 0), _Handler) as proxy:
        proxy.site, proxy.refusal, proxy.daemon_threads = site, refusal, True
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

"""A TCP port on loopback that leads to the tests' Postgres, and that can be made slow."""

import socket
import socketserver
import threading
import time
from contextlib import suppress

from psycopg.conninfo import conninfo_to_dict


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, database):
        super().__init__(("127.0.0.1", 0), None)
        parts = conninfo_to_dict(database)
        self._target = f"{parts['host']}/.s.PGSQL.5432"
        self.port = self.server_address[1]
        self.url = f"postgresql://{parts['user']}@127.0.0.1:{self.port}/{parts['dbname']}"
        self.rates = []
        """For each connection so far, the bytes a second that go `up` and `down`. Without one there is no limit."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def finish_request(self, client, _address):
        self.rates.append(rates := {})
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with socket.socket(socket.AF_UNIX) as server:
            server.connect(self._target)
            threading.Thread(target=_relay, args=(server, client, rates, "down"), daemon=True).start()
            _relay(client, server, rates, "up")


def _relay(source, sink, rates, direction):
    with suppress(OSError):
        while data := source.recv(65536):
            while data:
                size = rates.get(direction, len(data))
                sink.sendall(data[:size])
                data = data[size:]
                if direction in rates:
                    time.sleep(1)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)

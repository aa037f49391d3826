"""Webhooks on loopback, for alerts and the heartbeat."""

import json
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

WEBHOOK_SECRET = "s3cretHookPath"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hook.called.set()
        hook.answering.wait()
        (hook.accepted if hook.status < 300 else hook.refused).append(json.loads(body or "{}"))
        self.send_response(hook.status)
        self.send_header("Content-Length", "2")
        self.end_headers()
        self.wfile.write(b"ok")

    do_GET = do_POST

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    """Answers every call with `status`, and hangs while `answering` is cleared."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.status = 200
        self.accepted, self.refused = [], []
        self.called, self.answering = threading.Event(), threading.Event()
        self.answering.set()
        self.url = f"json://127.0.0.1:{self.server_port}/{WEBHOOK_SECRET}"
        self.http_url = self.url.replace("json", "http", 1)

    @property
    def titles(self):
        return [payload["title"].removeprefix("sellerflow: ") for payload in self.accepted]

    @property
    def bodies(self):
        return [payload["message"] for payload in self.accepted]


def serve_webhook(stack):
    hook = stack.enter_context(Webhook())
    threading.Thread(target=hook.serve_forever, args=(0.01,), daemon=True).start()
    stack.callback(hook.shutdown)
    stack.callback(hook.answering.set)
    return hook


@pytest.fixture
def open_webhook():
    with ExitStack() as stack:
        yield lambda: serve_webhook(stack)


@pytest.fixture
def webhook(open_webhook):
    return open_webhook()

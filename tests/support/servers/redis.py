"""A real Redis, which a test may kill."""

import shutil
import signal
import subprocess
import time

import pytest
import redis

from tests.support.servers.ports import free_port


class RedisServer:
    def __init__(self, folder):
        self._folder = folder
        self._port = free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"

    def start(self):
        program = shutil.which("redis-server") or pytest.fail("redis-server is not on PATH")
        command = [program, "--bind", "127.0.0.1", "--port", str(self._port), "--save", ""]
        self._process = subprocess.Popen(command, cwd=self._folder, stdout=subprocess.DEVNULL)
        with redis.Redis.from_url(self.url) as client:
            while self._process.poll() is None:
                try:
                    return client.ping()
                except redis.ConnectionError:
                    time.sleep(0.02)
        pytest.fail("redis-server did not start")

    def freeze(self):
        self._process.send_signal(signal.SIGSTOP)

    def kill(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    server.start()
    yield server
    server.kill()

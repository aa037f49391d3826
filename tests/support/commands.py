"""Running the installed command."""

import os
import pty
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import PIPE

import httpx
import pytest
import tomlkit

from tests.support import forking

BIN = Path(sys.executable).parent


def wait_until(condition, seconds=180, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(pause)
    return result


def answers(url):
    try:
        return httpx.get(url).is_success
    except httpx.TransportError:
        return False


def converse(sellerflow, arguments, *exchanges, **env):
    """Run the command on a terminal, and answer each prompt. An answer may be a function of the screen."""
    ours, theirs = pty.openpty()
    with os.fdopen(theirs, "wb") as terminal:
        ends = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        env = os.environ | sellerflow.env | env
        process = forking.start([sellerflow.program, *arguments], cwd=sellerflow.folder, env=env, **ends)
    screen, waiting, seen = "", list(exchanges), 0
    try:
        while chunk := os.read(ours, 4096):
            screen += chunk.decode(errors="replace")
            if waiting and waiting[0][0] in screen[seen:] and screen.endswith(": "):
                _, answer = waiting.pop(0)
                seen = len(screen)
                os.write(ours, f"{answer(screen) if callable(answer) else answer}\n".encode())
    except OSError:
        pass  # Linux's way of saying that the command has closed the terminal.
    finally:
        os.close(ours)
    assert not waiting, screen
    return process.wait(), screen


@dataclass
class Command:
    """`sellerflow`, run in a folder of its own."""

    folder: Path
    env: dict
    program: Path = BIN / "sellerflow"
    forked: bool = True
    """Start it with its dependencies imported. Use `cold` to test imports, or how Python starts or ends."""

    @property
    def cold(self):
        return replace(self, forked=False)

    def write_settings(self, values):
        (self.folder / "sellerflow.toml").write_text(tomlkit.dumps(values))

    def spawn(self, *arguments, **env):
        """Run it in the background. The caller must end it."""
        command = [self.program, *map(str, arguments)]
        options = {"cwd": self.folder, "env": os.environ | self.env | env, "stdout": PIPE, "stderr": PIPE}
        read_at_start = any(name.startswith(("PYTHON", "LC_", "LANG", "TZ")) for name in self.env | env)
        if self.forked and not read_at_start and Path(self.program).name == "sellerflow":
            return forking.start(command, python=self.program.with_name("python"), **options)
        return subprocess.Popen(command, stdin=subprocess.DEVNULL, text=True, **options)

    @contextmanager
    def start(self, *arguments, **env):
        """Run it in the background. It ends with the block, so that a failed test never waits for it."""
        with self.spawn(*arguments, **env) as process:
            try:
                yield process
            finally:
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(60)
                process.kill()

    def __call__(self, *arguments, **env):
        with self.start(*arguments, **env) as process:
            out, err = process.communicate()
        assert "Traceback" not in out + err or "--verbose" in arguments, out + err
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)


@pytest.fixture
def sellerflow(tmp_path):
    return Command(tmp_path, {"SELLERFLOW_HOME": str(tmp_path / "home"), "COLUMNS": "200"})

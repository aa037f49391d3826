"""Start a Python program as a real process, forked from a server that has already imported our dependencies.

Importing them takes three seconds, which is most of what a short command costs. `startup/preload.py` lists them.
"""

import gc
import logging
import multiprocessing.connection
import os
import runpy
import signal
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.reduction import DupFd
from pathlib import Path

_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload([__name__, "tests.support.startup.preload"])


def start(
    arguments, *, env, cwd, stdin=None, stdout=subprocess.PIPE, stderr=subprocess.PIPE, python=sys.executable
):
    """Like `Popen([python, *arguments], text=True)`. Another environment's `python` must borrow our dependencies."""
    return Process([str(each) for each in arguments], dict(env), cwd, stdin, stdout, stderr, python)


class Process:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, env, cwd, stdin, stdout, stderr, python):
        self.args = arguments
        (self.stdout, out), (self.stderr, err) = _connect(stdout), _connect(stderr)
        given = {1: out, 2: err} | ({0: _connect(stdin)[1]} if stdin else {})
        self._polling, self._reading = threading.Lock(), None
        self._child = _server.Process(target=_run, args=(arguments, env, cwd, python, given))
        try:
            self._child.start()
        finally:
            for descriptor in given.values():
                os.close(descriptor.number)
        self.pid = self._child.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.wait()
        for pipe in filter(None, (self.stdout, self.stderr)):
            if not self._reading:
                pipe.close()

    def poll(self):
        with self._polling:  # The exit status can be read from the fork server only once.
            return self._child.exitcode

    returncode = property(poll)

    def wait(self, timeout=None):
        if self.poll() is None and not multiprocessing.connection.wait([self._child.sentinel], timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.poll()

    def communicate(self, timeout=None):
        if not self._reading:
            pool = ThreadPoolExecutor(2)
            self._reading = [pool.submit(_read, pipe) for pipe in (self.stdout, self.stderr)]
            pool.shutdown(wait=False)
        self.wait(timeout)
        return tuple(each.result() for each in self._reading)

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


class _Descriptor:
    """A file descriptor that arrives in the child as its own."""

    def __init__(self, number):
        self.number = number

    def __reduce__(self):
        return _receive, (DupFd(self.number),)


def _receive(duplicate):
    return duplicate.detach()


def _connect(target):
    """Our end of a pipe, if `target` asks for one, and the child's descriptor."""
    if target == subprocess.PIPE:
        ours, theirs = os.pipe()
        return os.fdopen(ours), _Descriptor(theirs)
    return None, _Descriptor(os.dup(target.fileno()))


def _read(pipe):
    if pipe:
        with pipe:
            return pipe.read()
    return None


def _run(arguments, env, cwd, python, given):
    gc.freeze()
    for standard, descriptor in given.items():
        os.dup2(descriptor, standard)
        os.close(descriptor)
    if 0 in given:
        sys.stdin = os.fdopen(0)
        os.setsid()  # Or a prompt for a secret would open the terminal of whoever runs the tests.
    sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1, errors="backslashreplace")
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    if Path(python).parent != Path(sys.executable).parent:
        # Another installation must load its own sellerflow.
        for name in [name for name in sys.modules if name.partition(".")[0] == "sellerflow"]:
            del sys.modules[name]
    sys.executable = str(python)
    sys.path.insert(0, sysconfig.get_path("purelib", "venv", {"base": Path(python).parents[1]}))
    _reset_prefect()
    if arguments[0] == "-m":
        sys.argv = arguments[1:]
        sys.path.insert(0, str(cwd))
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = arguments
        runpy.run_path(arguments[0], run_name="__main__")


def _reset_prefect():
    """Prefect reads its settings and sets up logging when it is imported. Make it do both again."""
    from prefect.context import refresh_global_settings_context
    from prefect.logging.configuration import PROCESS_LOGGING_CONFIG

    with suppress(ValueError, OSError):  # The program meets bad settings again when it reads them itself.
        refresh_global_settings_context()
    PROCESS_LOGGING_CONFIG.clear()
    logging.root.handlers.clear()
    del sys.modules["prefect.main"]

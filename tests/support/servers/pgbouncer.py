"""A real PgBouncer in front of the tests' Postgres."""

import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from sellerflow.warehouse.programs import server_user
from tests.support.commands import wait_until
from tests.support.servers.ports import free_port
from tests.support.servers.proxy import Proxy


@contextmanager
def pgbouncer(database, **options):
    """Yields the URL of `database` through it."""
    program = shutil.which("pgbouncer") or pytest.fail("pgbouncer is not on PATH")
    user, port, name = server_user(), free_port(), conninfo_to_dict(database)["dbname"]
    options |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": "", "auth_type": "any"}
    # It will not run as root, and another user cannot reach the server's socket or pytest's folders.
    with Proxy(database) as proxy, tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        (file := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={proxy.port} user=sellerflow\n[pgbouncer]\n"
            + "".join(f"{key} = {value}\n" for key, value in options.items())
        )
        file.chmod(0o644)
        url = f"postgresql://sellerflow@127.0.0.1:{port}/{name}"
        with subprocess.Popen([program, "--quiet", file], user=user and user.pw_uid) as process:
            try:
                wait_until(lambda: process.poll() is not None or _accepts(url), pause=0.02)
                yield url
            finally:
                process.kill()


def _accepts(url):
    try:
        psycopg.connect(url).close()
    except psycopg.OperationalError:
        return False
    return True

"""The servers that the campaign starts for itself, so that it may crash them."""

import os
import shutil
import signal
import subprocess

import psycopg
import redis
from psycopg import sql
from redis.backoff import NoBackoff
from redis.retry import Retry

from sellerflow.warehouse.private import PrivatePostgres
from tests.support.commands import wait_until
from tests.support.servers.redis import RedisServer
from tests.support.services import open_database

_SETTINGS = {
    # Only processes crash here, and the kernel keeps what they wrote.
    "fsync": "off",
    "full_page_writes": "off",
    # A short write-ahead log keeps a copy of the server's files small.
    "max_wal_size": "48MB",
    "wal_init_zero": "off",
    # Each start sets up every buffer, and each temporary table that is dropped may search them.
    "shared_buffers": "24MB",
    # Autovacuum comes by real time, and changes the plans and so the order of rows.
    "autovacuum": "off",
}


class Servers:
    def __init__(self, folder):
        self.folder = folder
        self._postgres = PrivatePostgres(folder)
        self._pid_file = folder / "postgres" / "data" / "postmaster.pid"
        self.redis = RedisServer(folder)
        self._counters = redis.Redis.from_url(self.redis.url, retry=Retry(NoBackoff(), 0))
        self._redis_is_up = False

    def __enter__(self):
        self._url = self._postgres.start()
        self._administer(*(f"ALTER SYSTEM SET {name} = '{value}'" for name, value in _SETTINGS.items()))
        self._postgres.stop()
        self._postgres.start()
        self.start_redis()
        return self

    def __exit__(self, *_):
        self.kill_redis()
        self._postgres.stop()

    def open_database(self, *, migrated):
        return open_database(self._url, migrated=migrated)

    def crash_postgres(self):
        """Kill all sessions without a checkpoint, so that the next start goes through crash recovery."""
        os.kill(int(self._pid_file.read_text().split()[0]), signal.SIGQUIT)
        wait_until(lambda: not self._pid_file.exists())

    def stop_postgres(self):
        self._postgres.stop()

    def start_postgres(self):
        self._postgres.start()

    def back_up(self, url, method, target):
        """`method` is how it will be restored: with `pg_restore`, with `psql`, or from the server's `files`."""
        if method == "files":
            self._postgres.stop()
            try:
                subprocess.run(["cp", "-a", self._postgres.data, target], check=True)
            finally:
                self._postgres.start()
        else:
            self._run(
                "pg_dump", url, f"--format={'plain' if method == 'psql' else 'custom'}", f"--file={target}"
            )

    def restore(self, url, method, backup):
        if method == "files":
            self._postgres.stop()
            shutil.rmtree(self._postgres.data)
            backup.rename(self._postgres.data)
            self._postgres.start()
        elif method == "pg_restore":
            self._run("pg_restore", url, "--clean", "--single-transaction", backup)
        else:
            self._administer(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(_name(url)))
            self._administer(sql.SQL("CREATE DATABASE {}").format(_name(url)))
            self._run("psql", url, "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={backup}")

    def kill_redis(self):
        self.redis.kill()
        self._redis_is_up = False

    def start_redis(self):
        if not self._redis_is_up:
            self.redis.start()
            self._redis_is_up = True

    def empty_redis(self):
        """Forget what earlier seeds left: their counters, and the scripts that they loaded."""
        self._counters.flushall()
        self._counters.script_flush()

    def _run(self, program, url, *arguments):
        command = [self._postgres.programs().folder / program, f"--dbname={url}", *arguments]
        result = subprocess.run(command, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    def _administer(self, *statements):
        with psycopg.connect(self._url, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)


def _name(url):
    return sql.Identifier(psycopg.conninfo.conninfo_to_dict(url)["dbname"])

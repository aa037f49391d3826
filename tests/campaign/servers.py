"""The servers that the campaign starts for itself, so that it may crash them."""

import os
import signal
from contextlib import suppress

import psycopg
import redis
from psycopg import sql
from redis.backoff import NoBackoff
from redis.retry import Retry

from sellerflow.warehouse.private import PrivatePostgres
from tests.support.commands import wait_until
from tests.support.redis import RedisServer
from tests.support.services import create_database


class Servers:
    def __init__(self, folder):
        self._postgres = PrivatePostgres(folder)
        self._pid_file = folder / "postgres" / "data" / "postmaster.pid"
        self.redis = RedisServer(folder)
        self._counters = redis.Redis.from_url(self.redis.url, retry=Retry(NoBackoff(), 0))
        self._redis_is_up = False

    def __enter__(self):
        self._url = self._postgres.start()
        # Only processes crash here, and the kernel keeps what they wrote.
        self._administer("ALTER SYSTEM SET fsync = off", "SELECT pg_reload_conf()")
        self.start_redis()
        return self

    def __exit__(self, *_):
        self.kill_redis()
        self._postgres.stop()

    def new_database(self):
        return create_database(self._url)

    def drop_database(self, url):
        name = sql.Identifier(psycopg.conninfo.conninfo_to_dict(url)["dbname"])
        self._administer(sql.SQL("DROP DATABASE {} WITH (FORCE)").format(name))

    def crash_postgres(self):
        """End every session with no goodbye and no checkpoint, and come back through crash recovery."""
        os.kill(int(self._pid_file.read_text().split()[0]), signal.SIGQUIT)
        wait_until(lambda: not self._pid_file.exists())
        self._postgres.start()

    def restart_postgres(self):
        self._postgres.stop()
        self._postgres.start()

    def kill_redis(self):
        self.redis.kill()
        self._redis_is_up = False

    def start_redis(self):
        if not self._redis_is_up:
            self.redis.start()
            self._redis_is_up = True

    def forget_rates(self):
        """Redis counts request rates by the wall clock, so skipped time has to be taken out of it."""
        with suppress(redis.ConnectionError):
            if keys := self._counters.keys("sellerflow:rate*"):
                self._counters.delete(*keys)

    def _administer(self, *statements):
        with psycopg.connect(self._url, autocommit=True) as connection:
            for statement in statements:
                connection.execute(statement)

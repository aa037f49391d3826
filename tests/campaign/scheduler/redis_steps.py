"""Makes each command or pipeline of Redis's async client a step, by giving it to the blocking client."""

import redis
from redis.asyncio.client import Pipeline, Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

_KEEP_EVERY_KEY = "for _, key in ipairs(redis.call('KEYS', '*')) do redis.call('PERSIST', key) end"
"""Keys expire in real time, so a slow machine would lose some that a fast one keeps."""


class RedisSteps:
    def __init__(self, loop, patch):
        self._loop, self._clients = loop, {}

        async def execute_command(client, *arguments, **options):
            return (await self._run(client, [(arguments, options)]))[0]

        async def execute(pipeline):
            commands, pipeline.command_stack = pipeline.command_stack, []
            return await self._run(pipeline, commands)

        patch.setattr(Redis, "execute_command", execute_command)
        patch.setattr(Pipeline, "execute", execute)

    def close(self):
        for client in self._clients.values():
            client.close()

    async def _run(self, client, commands):
        address = tuple(client.connection_pool.connection_kwargs[name] for name in ("host", "port", "db"))
        if address not in self._clients:
            self._clients[address] = redis.Redis(*address, retry=Retry(NoBackoff(), 0))
        try:
            with self._clients[address].pipeline() as transaction:
                for arguments, options in commands:
                    transaction.execute_command(*arguments, **options)
                return transaction.eval(_KEEP_EVERY_KEY, 0).execute()[:-1]
        finally:
            await self._loop.step(" ".join(["Redis", *(arguments[0] for arguments, _ in commands)]))

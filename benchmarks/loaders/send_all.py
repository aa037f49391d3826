"""Run senders as the schedule does, without Prefect, until nothing is pending. Each wait is skipped, and counted."""

import asyncio
import tomllib
from datetime import timedelta
from pathlib import Path

from sellerflow.core.clock import Clock
from sellerflow.feeds.send.sender import send
from sellerflow.runtime import open_runtime
from sellerflow.settings import parse_settings


class SkippingClock(Clock):
    async def sleep(self, duration: timedelta) -> None:
        self.offset += duration


async def main() -> None:
    clock = SkippingClock()
    settings = parse_settings(tomllib.loads(Path("sellerflow.toml").read_text()))
    async with open_runtime(settings, clock) as runtime:
        while True:
            outcome = await send(runtime, "eu")
            if outcome.failures:
                raise SystemExit("\n".join(outcome.failures))
            if not outcome.pending and not outcome.in_flight:
                break
    Path("waited").write_text(str(clock.offset.total_seconds()))


asyncio.run(main())

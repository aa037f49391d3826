"""All logic reads the time and sleeps through a `Clock`, so that tests and the demo can replace it."""

import asyncio
from datetime import UTC, datetime, timedelta


class Clock:
    """Real time, moved by `offset`. The demo skips days with the offset; simulations override both methods."""

    def __init__(self, offset: timedelta = timedelta()) -> None:
        self.offset = offset

    def now(self) -> datetime:
        return datetime.now(UTC) + self.offset

    async def sleep(self, duration: timedelta) -> None:
        await asyncio.sleep(duration.total_seconds())

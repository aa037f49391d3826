"""Which sections the page has for ads."""

from datetime import datetime

from sellerflow.pictures.section import Section
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.page.calendars import read_calendars
from sellerflow.sources.ads.page.coverage import coverage_section
from sellerflow.sources.ads.page.queue import queue_section
from sellerflow.sources.ads.page.spend import spend_section


async def ads_sections(runtime: Runtime, now: datetime) -> list[Section]:
    if not any(account.ads for account in runtime.settings.accounts.values()):
        return []
    if not (calendars := await read_calendars(runtime, now)):
        return [coverage_section(None)]
    return [
        coverage_section(calendars),
        await spend_section(runtime, calendars),
        await queue_section(runtime, now),
    ]

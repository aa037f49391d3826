"""Read the contents of the page. What the settings do not turn on gets no section."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from sellerflow.alerts.channels import ChannelRecord, read_channels, with_channels
from sellerflow.core.durations import rough_duration
from sellerflow.core.summary import ErrorText, Grid, Summary
from sellerflow.health.verdict import Health
from sellerflow.ingest.connector import catch_fault
from sellerflow.ingest.probes import REPORT_FIX
from sellerflow.jobs.check import check_health
from sellerflow.pictures.drawing import Section
from sellerflow.profit.statement_notes import Note
from sellerflow.report.business.contents import Business, read_business
from sellerflow.report.feeds import feed_sections
from sellerflow.runtime import Runtime
from sellerflow.sources import load_connectors


@dataclass(frozen=True)
class Report:
    health: Health
    zone: ZoneInfo
    sections: tuple[Section, ...]
    business: Business


def format_moment(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"


async def read_report(runtime: Runtime) -> Report:
    """This only reads the warehouse, and makes no call to Amazon."""
    health = await with_channels(runtime, await check_health(runtime))
    sections = await read_sections(runtime, health.checked_at)
    return Report(health, ZoneInfo(runtime.settings.timezone), sections, await _read_business(runtime))


async def _read_business(runtime: Runtime) -> Business:
    """If it raises, the page gives the cause, and the health page is still written."""
    with catch_fault() as faults:
        return await read_business(runtime)
    return Business(notes=(Note(f"This could not be drawn: {faults[0]}.", REPORT_FIX),))


async def read_sections(runtime: Runtime, now: datetime) -> tuple[Section, ...]:
    """A source that raises gets a section with the cause, and the rest of the page is still drawn."""
    sections: list[Section] = []
    for each in load_connectors():
        with catch_fault() as faults:
            sections += await each.sections(runtime, now)
        sections += [Section(each.name, each.title, f"This could not be drawn: {cause}.") for cause in faults]
    return (*sections, *await feed_sections(runtime, now), await _channel_section(runtime, now))


async def _channel_section(runtime: Runtime, now: datetime) -> Section:
    if not (records := await read_channels(runtime)):
        about = "None is set. Add a webhook to `alerts.urls`, and run `sellerflow alerts test`."
        return Section("alerts", "Alert channels", about)
    zone = ZoneInfo(runtime.settings.timezone)
    rows = tuple(_channel_row(record, zone, now) for record in records)
    return Section(
        "alerts",
        "Alert channels",
        "In the order of `alerts.urls`. `sellerflow alerts test` tries each of them now.",
        summary=Summary(
            "Alert channels", (Grid("Deliveries", ("Channel", "Last delivered", "State"), rows),)
        ),
    )


def _channel_row(record: ChannelRecord, zone: ZoneInfo, now: datetime) -> tuple[str, str, str]:
    last = record.last_delivered_at
    state = "Working" if last else "Not tried yet"
    if record.failing_since:
        state = ErrorText(f"FAILING since {format_moment(record.failing_since, zone)}: {record.last_error}")
    delivered = f"{rough_duration(now - last)} ago, {format_moment(last, zone)}" if last else "never"
    return record.channel.label, delivered, state

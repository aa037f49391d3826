"""Health as the terminal shows it, and as JSON."""

from collections import defaultdict
from collections.abc import Sequence

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from deployments.output.terminal import printable, show
from sellerflow.core.durations import rough_duration
from sellerflow.core.text import sentence
from sellerflow.health.groups import group_problems
from sellerflow.health.verdict import Health, State, Verdict
from sellerflow.ingest.connector import Measurement

_STYLES = {State.HEALTHY: "green", State.NOTICE: "yellow", State.STALE: "bold red"}


def show_health(health: Health) -> None:
    """Print the headline, then each problem once, with its fix."""
    show(f"{health.headline}.", _STYLES[State.HEALTHY if health.healthy else State.STALE])
    for group in group_problems(health.verdicts):
        show()
        show(Text(f"{group.state.upper()}  ", _STYLES[group.state]) + printable(group.sources))
        details = [
            sentence(group.reason),
            f"Since {group.since:%Y-%m-%d %H:%M} UTC." if group.since else "",
            group.last_error and f"\nLast error: {group.last_error}",
            group.fix and f"\n{group.fix}",
        ]
        show(Padding.indent(printable(" ".join(filter(None, details)).replace(" \n", "\n")), 2))


def show_sources(health: Health) -> None:
    """One row for each job, account and marketplace."""
    places: dict[tuple[str, str, str], list[Verdict]] = defaultdict(list)
    for verdict in health.verdicts:
        if verdict.state is not State.NOTICE:
            places[verdict.kind, verdict.account, verdict.marketplace].append(verdict)
    table = Table("Source", "Account", "Marketplace", "State", "Last good", box=None, pad_edge=False)
    for place, verdicts in sorted(places.items()):
        stale = sum(verdict.state is State.STALE for verdict in verdicts)
        state = State.STALE if stale else State.HEALTHY
        share = f" ({stale} of {len(verdicts)})" if 0 < stale < len(verdicts) else ""
        oldest = min((verdict.last_good for verdict in verdicts if verdict.last_good), default=None)
        age = f"{rough_duration(health.checked_at - oldest)} ago" if oldest else "-"
        table.add_row(*map(printable, place), Text(state + share, _STYLES[state]), age)
    if places:
        show(table)
        show()


def show_measurements(measurements: Sequence[Measurement]) -> None:
    for grid in (each.grid for each in measurements if each.grid.rows):
        table = Table(*grid.columns, box=None, pad_edge=False)
        for row in grid.rows:
            table.add_row(*map(printable, row))
        show(grid.title)
        show(table)
        show()


def health_document(health: Health, measurements: Sequence[Measurement]) -> dict[str, object]:
    fields = (
        "kind",
        "account",
        "marketplace",
        "subject",
        "state",
        "reason",
        "since",
        "last_good",
        "last_error",
        "fix",
    )
    sources = [{field: getattr(verdict, field) or None for field in fields} for verdict in health.verdicts]
    document = {"healthy": health.healthy, "checked_at": health.checked_at, "sources": sources}
    return document | {each.key: each.records for each in measurements}

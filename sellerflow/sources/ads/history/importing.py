"""Store a user's own campaign history. An import never replaces a pulled day, and any pull replaces an import."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from sellerflow.core.days import DAY, Window, requested_range
from sellerflow.core.threads import run_in_daemon_thread
from sellerflow.errors import BadInput
from sellerflow.runtime import Runtime
from sellerflow.sources.ads.discovery import DiscoverProfiles
from sellerflow.sources.ads.history.reading import (
    EARLIEST,
    LAYOUT,
    VALUES,
    HistoryInput,
    ImportOptions,
    parse_product,
    read_history,
)
from sellerflow.sources.ads.profiles import Profile, read_discoveries, read_profiles
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.sources.ads.reporting.load import replace_days
from sellerflow.sources.ads.reporting.staging import Rows, stage_rows
from sellerflow.sources.ads.reports import REPORTS
from sellerflow.sources.ads.sources import AdsSource
from sellerflow.warehouse.coverage import IMPORTED_AT, SourceKey, claim_days, read_coverage, register

_REPORT = REPORTS["campaigns"]
_COST = 1 + VALUES.index("cost")


@dataclass(frozen=True)
class ImportedSource:
    profile: Profile
    product: str
    window: Window
    days: int
    """How many days of `window` were imported. The others had already been pulled."""
    rows: int
    cost: Decimal


@dataclass(frozen=True)
class ImportResult:
    sources: list[ImportedSource]
    left_out: Mapping[str, int]
    """How many rows were left out, by reason."""
    empty_columns: list[str]
    unused_defaults: list[str]
    """The columns whose default no row needed."""
    names_used_as_ids: bool


async def import_history(
    runtime: Runtime,
    data: HistoryInput,
    *,
    defaults: Mapping[str, str] | None = None,
    columns: Mapping[str, str] | None = None,
    start: date | None = None,
    end: date | None = None,
) -> ImportResult:
    """Import all of `data` or none of it. `defaults` gives, by column, the value for empty cells.

    `columns` maps our column names to the input's.
    Each profile and product in the input is covered from `start` to `end`, or else from its first row to its last.
    """
    now, warehouse, defaults = runtime.clock.now(), runtime.warehouse, defaults or {}
    within = Window(start or EARLIEST, end or date.max)
    requested_range(within.start, within.end)
    if within.start < EARLIEST:
        raise BadInput(f"--start must be {EARLIEST} or later")
    try:
        parse_product(defaults.get("ad_product", "SP"))
    except ValueError as error:
        raise BadInput(f"--product {error}") from None
    layout = LAYOUT.with_columns(columns or {})
    profiles = await _known_profiles(runtime, defaults.get("account"))
    options = ImportOptions(runtime.settings, profiles, defaults, within, now)
    history = await run_in_daemon_thread(lambda: read_history(data, layout, options))

    keys = {owner: SourceKey(owner[0].profile_id, owner[1], _REPORT.name) for owner in history.entries}
    # Tracked from today, so that the days between this history and Amazon's retention are not reported as lost.
    await register(warehouse, "ads", {key: owner[0].yesterday(now) + DAY for owner, key in keys.items()}, now)
    coverage = await read_coverage(warehouse, "ads")
    sources = [AdsSource(*owner, _REPORT, "import", coverage[key]) for owner, key in keys.items()]
    entries = {source.id: history.entries[source.profile, source.product] for source in sources}
    batches = ((id, ((*key, *row[1:]) for key, row in rows.items())) for id, rows in entries.items())

    imported = []
    async with warehouse.transaction() as session:
        await stage_rows(session, _REPORT, Rows(("date", "campaign_id", *VALUES), batches), within)
        # Lock the sources in the order of their ids, as a pull does, so that the two cannot deadlock.
        for source in sorted(sources, key=lambda source: source.id):
            rows = entries[source.id]
            window = Window(start or min(rows)[0], min(end or max(rows)[0], source.profile.yesterday(now)))
            if days := await claim_days(session, source.id, window, IMPORTED_AT, "import"):
                await replace_days(session, source, days, now)
            claimed = set(days)
            costs = [row[_COST] for (day, _), row in rows.items() if day in claimed]
            cost = sum(costs, Decimal())
            imported.append(
                ImportedSource(source.profile, source.product, window, len(days), len(costs), cost)
            )
    imported.sort(key=lambda each: (each.profile.account, each.profile.marketplace, each.product))
    empty = [
        column
        for index, column in enumerate(VALUES, 1)
        if all(row[index] is None for rows in entries.values() for row in rows.values())
    ]
    unused = [column for column in defaults if column not in history.defaulted_columns]
    return ImportResult(imported, history.left_out, empty, unused, history.names_used_as_ids)


async def _known_profiles(runtime: Runtime, only: str | None) -> list[Profile]:
    """The stored profiles. Amazon is asked only for an account whose profiles it has never listed."""
    if only:
        runtime.settings.account(only)
    context, discoveries = AdsContext(runtime), await read_discoveries(runtime.warehouse)
    if not (names := [name for name in context.clients if only in (None, name)]):
        raise BadInput(
            f"history is stored by advertising profile, and only an Ads app can list those. "
            f"Add its credentials as [accounts.{only or 'NAME'}.ads]"
        )
    for name in names:
        if not (name in discoveries and discoveries[name].succeeded_at):
            await DiscoverProfiles(context, name, advertisers=False).run()
    return await read_profiles(runtime.warehouse, runtime.settings)

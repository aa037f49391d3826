"""The ways in which wanted values come in: `enqueue` for a caller's file or rows, and `record_source` for a schedule.

Both read a `Snapshot` with `inputs/reading.py` and store it with `snapshot.py`. Neither sends anything.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from os import PathLike
from typing import Any, get_args
from zoneinfo import ZoneInfo

from sellerflow.core.deadline import with_deadline
from sellerflow.core.threads import run_blocking
from sellerflow.errors import BadInput, SellerflowError, WarehouseUnavailable
from sellerflow.feeds.inputs.reading import Input, read_snapshot
from sellerflow.feeds.model.accounts import feed_account, feed_accounts
from sellerflow.feeds.model.change import Kind, Snapshot
from sellerflow.feeds.model.outcome import Recorded
from sellerflow.feeds.record.snapshot import record
from sellerflow.runtime import Runtime, open_runtime
from sellerflow.settings import Settings
from sellerflow.settings.finding import find_settings
from sellerflow.settings.sources import FeedSource, StockSource, column_pairs
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)

Rows = Iterable[Mapping[str, object]]


def enqueue(
    kind: Kind,
    data: str | PathLike[str] | Rows,
    *,
    account: str,
    as_of: datetime | str | None = None,
    marketplace: str | None = None,
    columns: Mapping[str, str] | None = None,
    full_resend: bool = False,
    zero_missing: bool = False,
    dry_run: bool = False,
    settings: Settings | None = None,
) -> Recorded:
    """Record wanted stock, prices or listings for the next sender.

    It blocks until that is done. Async code that has other work meanwhile can use `asyncio.to_thread`.

    Args:
        kind: `inventory`, `price` or `listing`.
        data: A file's path, or rows whose keys are a file's column names.
        account: The account's name in the settings.
        as_of: For rows that have no `as_of`, when their values were true. The default is when the file was
            saved, or now for rows. A time with no offset is read in the settings' `timezone`.
        marketplace: For rows that name no marketplace.
        columns: The input's own names for our columns, such as `{"quantity": "Available"}`.
        full_resend: Send this stock or these prices even where Amazon has accepted the same.
        zero_missing: Set the stock of every SKU that `data` lacks to zero.
        dry_run: Say what would change, and record nothing.
        settings: The default is `sellerflow.toml` and the environment. In a Prefect flow or task that has
            neither, it is the blocks that `sellerflow deploy` wrote.

    Raises:
        BadInput: with the row, column and cause. Nothing is recorded.
    """

    async def run() -> Recorded:
        found = settings or await find_settings()
        with found.origin.block_hints_in_errors():
            async with open_runtime(found) as runtime:
                snapshot = read_input(
                    runtime, account, kind, data, as_of, marketplace=marketplace, columns=columns
                )
                return await record(
                    runtime,
                    account,
                    kind,
                    snapshot,
                    full_resend=full_resend,
                    zero_missing=zero_missing,
                    dry_run=dry_run,
                )

    if kind not in get_args(Kind):
        raise BadInput(f"{kind!r} is not a kind of feed. Use one of {', '.join(get_args(Kind))}")
    _refuse_listing_resend(kind, full_resend)
    if columns and not (
        isinstance(columns, Mapping) and all(isinstance(name, str) for name in (*columns, *columns.values()))
    ):
        raise BadInput('columns must map our names to the input\'s, such as {"quantity": "Available"}')
    return run_blocking(run())


def read_input(
    runtime: Runtime, account: str, kind: Kind, data: Input, as_of: datetime | str | None = None, **names: Any
) -> Snapshot:
    """`read_snapshot` with the account's settings and the clock. `names` are its `marketplace` and `columns`."""
    settings, now = feed_account(runtime.settings, account), runtime.clock.now()
    zone = ZoneInfo(runtime.settings.timezone)
    return read_snapshot(kind, data, settings, now=now, zone=zone, as_of=as_of, **names)


def read_source(runtime: Runtime, account: str, kind: Kind, source: FeedSource, rows: Rows = ()) -> Snapshot:
    """Read a configured source with its own settings. For a query, the caller runs it and passes its `rows`."""
    columns = column_pairs(source.columns)
    snapshot = read_input(
        runtime, account, kind, source.file or rows, marketplace=source.marketplace, columns=columns
    )
    if source.file is None:
        snapshot.origin = f"the {kind} query"
    return snapshot


async def watch_sources(runtime: Runtime) -> None:
    """Note when each configured source was first seen, so that it goes stale even if no feed run ever starts."""
    accounts = {name: runtime.settings.accounts[name] for name in feed_accounts(runtime.settings)}
    sources = [
        (name, kind)
        for name, account in accounts.items()
        if account.feed_mode != "off"
        for kind in account.sources.feed_kinds
    ]
    if sources:
        names, kinds = map(list, zip(*sources, strict=True))
        await runtime.warehouse.execute(
            _SQL["watch_sources"], accounts=names, kinds=kinds, now=runtime.clock.now()
        )


async def record_source(
    runtime: Runtime, account: str, kind: Kind, rows: Rows = (), *, full_resend: bool = False
) -> Recorded:
    """Record a configured source, and store its error, if any, for `status`. `rows` are as in `read_source`."""
    source = feed_account(runtime.settings, account).sources.of(kind)
    if source is None:
        raise BadInput(f"account {account} has no {kind} source. Add [accounts.{account}.sources.{kind}]")

    async def store_error(error: str) -> None:
        values = {"account": account, "kind": kind, "now": runtime.clock.now()}
        await runtime.warehouse.execute(_SQL["store_source_error"], **values, error=error)

    async with runtime.source_slots[source.block or source.url]:
        snapshot = read_source(runtime, account, kind, source, rows)
        limit = runtime.settings.feeds.source_timeout
        snapshot.by_column = with_deadline(limit, snapshot.by_column, at_once=1)
        snapshot.changes = with_deadline(limit, snapshot.changes)
        try:
            recorded = await record(
                runtime,
                account,
                kind,
                snapshot,
                full_resend=full_resend,
                zero_missing=isinstance(source, StockSource) and source.zero_missing,
                from_source=True,
            )
        except WarehouseUnavailable:
            raise
        except SellerflowError as error:
            lines = runtime.settings.origin.add_block_hints(str(error)).splitlines()
            await store_error(" ".join(" ".join(lines[:3]).split()))
            raise
    await store_error("")
    return recorded


def kinds_to_record(kind: Kind | None, *, full_resend: bool) -> list[Kind]:
    return [kind] if kind else ["inventory", "price"] if full_resend else []


def sources_to_record(
    settings: Settings, accounts: Sequence[str], kind: Kind | None, *, full_resend: bool, lost: bool = False
) -> dict[str, list[Kind]]:
    """Which sources a run reads for each account. An account that has no source of a kind is skipped.

    `lost` means that the run already fails on an unusable source, so that having no source is not reported as well.
    """
    _refuse_listing_resend(kind, full_resend)
    kinds = kinds_to_record(kind, full_resend=full_resend)
    found = {name: [each for each in kinds if settings.accounts[name].sources.of(each)] for name in accounts}
    if full_resend and not (lost or any(found.values())):
        raise BadInput(
            "a full resend needs a fresh snapshot, and the settings name no source for one. "
            "Use `sellerflow feeds enqueue --full-resend` with a file"
        )
    return found


def _refuse_listing_resend(kind: Kind | None, full_resend: bool) -> None:
    if full_resend and kind == "listing":
        raise BadInput("listings are never resent in full, because that would undo edits made on Amazon")

"""Check and combine rows that name the same SKU."""

from collections.abc import Iterator
from datetime import datetime

from sellerflow.feeds.model.change import Change
from sellerflow.files.cells import quote_cell
from sellerflow.files.problems import Problems

# A row's fingerprint is the hash of its values, with its number in the low bits. A million fit in little memory.
ROW_BITS = 32


def check_repeated_price(change: Change, first: int, fingerprint: int, problems: Problems) -> None:
    """A SKU and marketplace may have a second row only if it has the same values as the first."""
    if first >> ROW_BITS != fingerprint >> ROW_BITS:
        cause = f"{quote_cell(change.sku)} already has a different row for {change.marketplace}"
        problems.add(change.row, "sku", f"{cause}, row {first % 2**ROW_BITS}; keep one row")


def merchant_stock(changes: Iterator[Change], problems: Problems) -> Iterator[Change]:
    """Allow one quantity for each SKU. If it has both FBA and merchant rows, in any order, the merchant's count."""
    seen: dict[str, int] = {}
    # For rows that name no channel, the as_of of their quantity, or None if they have no quantity.
    no_channel: dict[str, tuple[datetime, datetime | None] | None] = {}
    fba: dict[str, list[Change]] = {}
    for change in changes:
        number, sku, _, as_of, values, earliest = change
        if (channel := values.get("fulfillment_channel")) not in (None, "DEFAULT"):
            # A quantity beside an FBA channel is Amazon's stock, and must never be offered as the merchant's.
            values.pop("quantity", None)
            fba.setdefault(sku, []).append(change)
            continue
        if values:
            fingerprint = (hash(tuple(values.items())) << ROW_BITS) + number
            first = seen.setdefault(sku, fingerprint)
            if first >> ROW_BITS != fingerprint >> ROW_BITS:
                cause = f"{quote_cell(sku)} has different values in row {first % 2**ROW_BITS}"
                why = "Amazon keeps one stock level for a SKU in all the account's marketplaces"
                problems.add(number, "sku", f"{cause}; {why}")
                continue
            if channel is None:
                no_channel[sku] = (as_of, earliest) if "quantity" in values else None
        yield change
    for sku, rows in fba.items():
        if when := no_channel.get(sku):
            yield Change(rows[0].row, sku, None, when[0], {"fulfillment_channel": "DEFAULT"}, when[1])
        elif sku not in seen or sku in no_channel:
            yield from rows

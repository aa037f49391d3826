"""When Amazon rejects stock or a price, try the message again without its optional fields.

One bad field rejects a whole message, and Amazon names only the attribute, not the field. So each retry omits other
groups of fields. Once one is accepted, the omitted fields stay in the column `refused`. If every retry is rejected, the
fields were not the cause: they are put back, and the row counts as rejected.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, combinations
from typing import Any

from sellerflow.feeds.model.change import Kind
from sellerflow.feeds.model.messages import OPTIONAL_FIELDS, Json, changed_fields, decode, encode
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


def next_fields_to_omit(kind: Kind, rejected: Sequence[str], omitted: Sequence[str]) -> list[str]:
    """The fields to omit next, after a message with `rejected` and without `omitted`. Empty if all were tried."""
    groups = [group for group in OPTIONAL_FIELDS[kind] if {*group} & {*rejected, *omitted}]
    tries = [set(chain(*chosen)) for size in range(len(groups) + 1) for chosen in combinations(groups, size)]
    last = {name for group in groups if {*group} & {*omitted} for name in group}
    return sorted(next(iter(tries[tries.index(last) + 1 :]), ()))


async def plan_retries(session: Session, skus: list[str], values: Mapping[str, Any]) -> list[Json]:
    """The next wanted values of each rejected row. Call this before the rows' `sending` is cleared."""
    kind = values["kind"]
    if kind == "listing" or not skus:
        return []
    rows = await session.fetch(_SQL["rejected"], **values, skus=skus)
    return [retry for row in rows if (retry := _plan_retry(kind, row))]


async def store_retries(
    session: Session, retries: list[Json], issues: Sequence[Mapping[str, str]], values: Mapping[str, Any]
) -> None:
    if not retries:
        return
    errors = {i["sku"]: f"{i['code']} {i['message']}".strip() for i in issues if i["severity"] == "ERROR"}
    rows = encode([retry | {"refusal": errors.get(retry["sku"])} for retry in retries]).decode()
    await session.execute(_SQL["retry"], **values, skus=[retry["sku"] for retry in retries], rows=rows)


def _plan_retry(kind: Kind, row: Any) -> Json | None:
    sent, wanted, refused = decode(row.sent), decode(row.wanted), decode(row.refused)
    fields = list(sent) if row.resend else changed_fields(sent, decode(row.known))
    optional = sent.keys() & chain(*OPTIONAL_FIELDS[kind])
    # If an optional field has changed since it was sent, this rejection says nothing about the next message.
    if any(wanted.get(name, refused.get(name)) != sent[name] for name in optional):
        return None
    omit = next_fields_to_omit(kind, fields, [name for name in refused if name not in sent])
    if not omit and not (refused and row.latest):
        return None
    everything = refused | wanted
    return {
        "sku": row.sku,
        "wanted": {name: value for name, value in everything.items() if name not in omit},
        "refused": {name: value for name, value in everything.items() if name in omit} or None,
        "resend": row.resend and bool(omit),
    }

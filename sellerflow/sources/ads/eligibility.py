"""Sellers who may not use Sponsored Brands or Display.

Amazon does not document its answer to such a seller. So we take a 400 or 401 to mean "not eligible" only for a
product that has never had rows, and call that a refusal. It is a notice and not an alarm, as long as Sponsored
Products (SP) works for the same profile. Every run requests the refused report again.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

from psycopg.sql import Identifier

from sellerflow.errors import Permanent
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.sources.ads.reports import REPORTS
from sellerflow.sources.ads.sources import AdsSource, first_tracked_day
from sellerflow.warehouse.connection import Session
from sellerflow.warehouse.statements import statements

_SQL = statements(__file__)


class NotEligible(Permanent):
    """Amazon refuses a product that the seller has never used."""


async def may_be_ineligible(runtime: Runtime, source: AdsSource) -> bool:
    profile, ads = source.profile, runtime.settings.accounts[source.profile.account].ads
    # If SP is not pulled, a refused product cannot be told from a profile that cannot be read at all.
    if source.product == "SP" or not ads or ads.skips("SP", profile.marketplace, profile.profile_id):
        return False
    for report in REPORTS.values():
        statement = _SQL["has_rows"].format(table=Identifier("raw", report.table))
        if await runtime.warehouse.fetch(statement, **source.sql_values):
            return False
    return True


async def record_refusal(runtime: Runtime, source: AdsSource, error: NotEligible) -> None:
    now = runtime.clock.now()
    await runtime.warehouse.execute(
        _SQL["record_refusal"],
        source_id=source.id,
        error=runtime.settings.origin.add_block_hints(str(error)),
        now=now,
        tracked_from=first_tracked_day(source.backfill_window(runtime.settings, now)),
    )


async def drop_disproved_refusal(session: Session, source: AdsSource) -> None:
    """Clear the refusal if a row predates it. The seller was eligible, so missing days are unknown, not zero."""
    statement = _SQL["drop_disproved_refusal"].format(table=Identifier("raw", source.report.table))
    await session.execute(statement, **source.sql_values, zone=source.profile.zone.key)


async def drop_unconfirmed_refusals(session: Session, source: AdsSource, planned_at: datetime) -> None:
    """When SP loads for the first time or after an error, clear the refusals that earlier runs recorded.

    They may have been refusals of the whole profile. After an error, a product that has never loaded keeps its
    refusal, because SP's failure is no evidence against it.
    """
    first_load = not source.coverage.last_good_at
    if source.product == "SP" and (first_load or source.coverage.last_error):
        values = source.sql_values | {"report": source.report.name, "first_load": first_load}
        await session.execute(_SQL["drop_unconfirmed_refusals"], **values, before=planned_at)


def is_refused(source: AdsSource, settings: Settings, now: datetime) -> bool:
    """Whether the source counts as refused. After a later error of another kind, it does until its threshold passes."""
    coverage = source.coverage
    if not (at := coverage.refused_at) or (coverage.last_good_at and coverage.last_good_at > at):
        return False
    threshold = settings.freshness.ads.threshold(source.report.name)
    return coverage.last_error_at == at or now - at <= threshold


def judge_refused(
    refused: Sequence[tuple[AdsSource, Verdict]], sp: Mapping[str, tuple[AdsSource, Verdict]]
) -> list[Verdict]:
    """Replace the verdict on each refused source with a notice, if SP works for its profile.

    `sp` holds, by profile id, the SP source and its verdict, for the profiles where SP has ever loaded.
    """

    def sp_works(source: AdsSource, verdict: Verdict) -> bool:
        if source.profile.profile_id not in sp:
            return False
        sp_source, sp_verdict = sp[source.profile.profile_id]
        # While the source is healthy, any SP error withholds the notice. Once it is stale, withholding the notice
        # raises an alarm, so only an error that has made SP stale does that.
        return not (sp_source.coverage if verdict.state is State.HEALTHY else sp_verdict).last_error

    kept = [verdict for source, verdict in refused if not sp_works(source, verdict)]
    return kept + _ineligible_notices([source for source, verdict in refused if sp_works(source, verdict)])


def _ineligible_notices(refused: Sequence[AdsSource]) -> list[Verdict]:
    """One for each marketplace and product. An account's notices have the same text, so that they are grouped."""
    verdicts: list[Verdict] = []
    for account in dict.fromkeys(source.profile.account for source in refused):
        sources = [source for source in refused if source.profile.account == account]
        places = dict.fromkeys((source.profile.marketplace, source.product) for source in sources)
        marketplace, product = next(iter(places))
        verdicts += [
            Verdict(
                kind="ads",
                account=account,
                marketplace=place[0],
                subject=place[1],
                state=State.NOTICE,
                reason="Amazon refuses these reports and there has never been a row, so the seller is probably "
                "not eligible (it takes Brand Registry). Their spend counts as zero, and every run asks again",
                last_error=sources[0].coverage.last_error,
                fix="If the seller does not use them, nothing needs doing. To stop asking, add entries such as "
                f'"{marketplace}:{product}" to accounts.{account}.ads.skip.',
                dedup_key="not eligible",
            )
            for place in places
        ]
    return verdicts

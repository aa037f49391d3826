"""Judge each ads source from its coverage. Rows cannot show freshness, since a day without spend has none."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime
from functools import partial

from sellerflow.health.coverage import judge_coverage, lost_days, never_loaded
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.settings import Settings
from sellerflow.sources.ads import eligibility
from sellerflow.sources.ads.profiles import (
    Discovery,
    Profile,
    explain_unrequested_vendors,
    is_unrequested_vendor,
    read_all_profiles,
    read_discoveries,
    undecided_vendors,
)
from sellerflow.sources.ads.sources import AdsSource, configured_sources
from sellerflow.warehouse.coverage import read_coverage

_V3_SHUT_OFF = date(2027, 6, 30)
_WARN_AT_DAYS_LEFT = (7, 30, 90)


async def judge_ads(runtime: Runtime, now: datetime) -> list[Verdict]:
    settings = runtime.settings
    discoveries = await read_discoveries(runtime.warehouse)
    stored = await read_all_profiles(runtime.warehouse, settings)
    profiles = [profile for profile in stored if not is_unrequested_vendor(profile, settings)]
    coverage = await read_coverage(runtime.warehouse, "ads")
    profile_counts = Counter((profile.account, profile.marketplace) for profile in profiles)
    verdicts: list[Verdict] = []
    for name in settings.accounts:
        own = [profile for profile in stored if profile.account == name]
        verdicts += _judge_account(name, settings, discoveries.get(name, Discovery()), own)
    refused: list[tuple[AdsSource, Verdict]] = []
    sp: dict[str, tuple[AdsSource, Verdict]] = {}
    for key, (profile, product, report) in configured_sources(profiles, settings).items():
        shared = profile_counts[profile.account, profile.marketplace] > 1
        blank = Verdict(
            kind="ads",
            account=profile.account,
            marketplace=profile.marketplace,
            subject=f"{product} {report.name}" + (f" of profile {profile.profile_id}" if shared else ""),
            state=State.STALE,
        )
        if profile.vanished_at:
            rule = profile.profile_id if shared else profile.marketplace
            setting = f"accounts.{profile.account}.ads.skip"
            reason = "Amazon no longer lists its advertising profile"
            fix = f'Restore the login\'s access in the advertising console, or add "{rule}" to {setting}.'
            verdicts.append(replace(blank, reason=reason, since=profile.vanished_at, fix=fix))
        elif key not in coverage:
            verdicts.append(never_loaded(blank))
        else:
            source = AdsSource(profile, product, report, settings.ads.api, coverage[key])
            backfill_window = source.backfill_window(settings, now)
            threshold = settings.freshness.ads.threshold(report.name)
            verdict = judge_coverage(blank, source.coverage, backfill_window, profile.zone, threshold, now)
            if eligibility.is_refused(source, settings, now):
                refused.append((source, verdict))
                continue
            verdicts += [verdict, *lost_days(blank, source.coverage, backfill_window)]
            if product == "SP" and verdict.last_good:
                sp[profile.profile_id] = source, verdict
    verdicts += eligibility.judge_refused(refused, sp)
    return verdicts + _shut_off_warning(settings, now)


def _shut_off_warning(settings: Settings, now: datetime) -> list[Verdict]:
    in_use = settings.ads.api == "v3" and any(account.ads for account in settings.accounts.values())
    stages = [days for days in _WARN_AT_DAYS_LEFT if (_V3_SHUT_OFF - now.date()).days <= days]
    if not (in_use and stages):
        return []
    return [
        Verdict(
            kind="ads",
            subject="Reporting v3",
            state=State.NOTICE,
            reason=f"Amazon's reported date for shutting it off is {_V3_SHUT_OFF}",
            fix='Check v1 with `sellerflow ads compare`, then set ads.api = "v1".',
            dedup_key=f"{stages[0]} days before {_V3_SHUT_OFF}",
        )
    ]


def _judge_account(
    name: str, settings: Settings, discovery: Discovery, profiles: Sequence[Profile]
) -> Iterator[Verdict]:
    """Problems that belong to no source: profiles never listed, vendors' profiles, marketplaces without a profile."""
    account = settings.accounts[name]
    if not account.ads:
        return
    verdict = partial(Verdict, kind="ads", account=name, subject="profiles", last_error=discovery.error)
    found = {profile.marketplace for profile in profiles if not is_unrequested_vendor(profile, settings)}
    if vendors := undecided_vendors(profiles, settings):
        reason, fix = explain_unrequested_vendors(vendors)
        # This is an alarm if the account has no other profile, since it then pulls nothing.
        state = State.NOTICE if found else State.STALE
        yield verdict(subject="vendor profiles", state=state, reason=reason, fix=fix, dedup_key=reason)
        found |= {profile.marketplace for profile in vendors}
    without_profile = [code for code in account.marketplaces if code not in (*found, *account.ads.skip)]
    if not without_profile:
        return
    if not discovery.succeeded_at:
        yield never_loaded(verdict(state=State.STALE))
    elif not found:
        yield verdict(
            state=State.STALE,
            reason="the login has no advertising profile in any of the account's marketplaces",
            fix=f"Authorise the user who runs the ads, or remove the table accounts.{name}.ads "
            f'and add "ads" to accounts.{name}.without.',
        )
    else:
        for code in without_profile:
            yield verdict(
                marketplace=code,
                state=State.NOTICE,
                reason="Amazon lists no advertising profile for this seller_id, so nothing is pulled",
                fix=f'If you do not advertise there, add "{code}" to accounts.{name}.ads.skip. '
                f"If you do, under another merchant token, add the profile's id to accounts.{name}.ads.extra_profiles.",
            )

"""Check an account's Ads credentials, and that each of its marketplaces has a profile."""

import asyncio
from dataclasses import replace

from sellerflow.amazon.reporting_v1 import ReportingV1
from sellerflow.errors import SellerflowError
from sellerflow.ingest.probes import (
    CREDENTIALS_FIX,
    NEEDS_LOGIN,
    Finding,
    Findings,
    Probe,
    Result,
    ok,
    skipped,
)
from sellerflow.runtime import open_runtime
from sellerflow.settings import Settings
from sellerflow.sources.ads.discovery import assign_advertisers, choose_profiles
from sellerflow.sources.ads.profiles import (
    Profile,
    explain_unrequested_vendors,
    is_unrequested_vendor,
    read_profiles,
    undecided_vendors,
)
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.warehouse.migrate import UpgradePending


async def check_ads(probe: Probe) -> Findings:
    runtime, name = probe.runtime, probe.account
    account, title = runtime.settings.accounts[name], f"{name} Ads"
    if not account.ads:
        return {f"{title} credentials": skipped("not configured, so no ad spend is pulled")}
    client = AdsContext(runtime).clients[name]
    profiles: list[Profile] = []

    async def credentials() -> Finding:
        if not probe.has_token:
            fix = f"Run `sellerflow auth ads --account {name}`."
            return Finding(Result.FAILED, "there is no refresh token yet", fix)
        profiles.extend(choose_profiles(await client.profiles(), name, runtime.settings))
        return ok("Amazon accepts them")

    async def reporting_v1() -> Finding:
        advertisers = assign_advertisers(await ReportingV1(client).advertiser_accounts())
        if unassigned := [each.marketplace for each in profiles if each.profile_id not in advertisers]:
            return Finding(Result.FAILED, f"no advertiser account holds {', '.join(unassigned)}", v1_fix)
        return ok("every profile has an advertiser account")

    v1_fix = 'Give the login access to the advertiser account, or set ads.api = "v3".'
    login = await probe.run_check(credentials(), CREDENTIALS_FIX)
    findings = {f"{title} credentials": login}
    if login.result is not Result.OK:
        return findings | {f"{title} profiles": NEEDS_LOGIN}
    listed = await _mark_stored_vendors(profiles, runtime.settings, probe.seconds)
    profiles = [each for each in listed if not is_unrequested_vendor(each, runtime.settings)]
    if vendors := undecided_vendors(listed, runtime.settings):
        result = Result.WARNING if profiles else Result.FAILED
        findings[f"{title} vendor profiles"] = Finding(result, *explain_unrequested_vendors(vendors))
    for code in account.marketplaces:
        found = [
            f"{each.profile_id} ({each.advertiser_type})" for each in profiles if each.marketplace == code
        ]
        if code in account.ads.skip:
            finding = skipped(f"it is in accounts.{name}.ads.skip")
        elif found:
            finding = ok(f"profile {', '.join(found)}")
        elif any(each.marketplace == code for each in vendors):
            finding = skipped("it has only a vendor profile")
        else:
            finding = Finding(
                Result.FAILED,
                "Amazon lists no advertising profile for this login",
                f"Run `sellerflow auth ads --account {name}` as a user who sees these ads. "
                f'If you do not advertise there, add "{code}" to accounts.{name}.ads.skip.',
            )
        findings[f"{title} {code}"] = finding
    if runtime.settings.ads.api == "v1":
        findings[f"{title} Reporting v1"] = await probe.run_check(reporting_v1(), v1_fix)
    return findings


async def _mark_stored_vendors(profiles: list[Profile], settings: Settings, seconds: float) -> list[Profile]:
    """Mark the vendor profiles that are still pulled, though not in `extra_profiles`, because they have history.

    Only the database knows that. If it cannot answer, the database's own check reports it.
    """
    stored: set[str] = set()
    if any(is_unrequested_vendor(each, settings) for each in profiles):
        try:
            async with asyncio.timeout(seconds), open_runtime(settings, may_upgrade=False) as runtime:
                stored = {each.profile_id for each in await read_profiles(runtime.warehouse, settings)}
        except UpgradePending:
            # The earlier release that filled this database pulled every profile.
            stored = {each.profile_id for each in profiles}
        except (SellerflowError, TimeoutError):
            pass
    return [replace(each, pulled_unlisted=each.profile_id in stored) for each in profiles]

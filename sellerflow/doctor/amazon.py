"""Check each account's credentials, and its access in each marketplace."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sellerflow.amazon.finances import list_transactions
from sellerflow.amazon.reporting_v1 import ReportingV1
from sellerflow.amazon.sellers import read_marketplaces
from sellerflow.amazon.sp_api import AccessDenied
from sellerflow.doctor.listings import check_listings
from sellerflow.errors import SellerflowError, Throttled, Transient
from sellerflow.ingest.probes import Finding, Findings, Result, attempt, ok, skipped
from sellerflow.runtime import Runtime, open_runtime
from sellerflow.settings import Settings
from sellerflow.sources.ads.advertisers import assign_advertisers
from sellerflow.sources.ads.profiles import (
    Profile,
    choose_profiles,
    explain_left_out,
    left_out,
    read_profiles,
    undecided,
)
from sellerflow.sources.ads.reporting.context import AdsContext
from sellerflow.warehouse.migrate import UpgradePending

_CREDENTIALS_FIX = "docs/start/getting-started.md says where each credential comes from."
_UNCHECKED = skipped("not checked until the credentials work")


def _fix(otherwise: str, error: Exception) -> str:
    if isinstance(error, Throttled):
        return "Wait a minute, and run this again."
    if isinstance(error, Transient | TimeoutError):
        return "Check the network, any proxy, and any endpoint or token_url in the settings. Then try again."
    return otherwise


async def check_ads(runtime: Runtime, name: str, seconds: float, *, has_token: bool) -> Findings:
    account, title = runtime.settings.accounts[name], f"{name} Ads"
    if not account.ads:
        return {f"{title} credentials": skipped("not configured, so no ad spend is pulled")}
    client = AdsContext(runtime).clients[name]
    profiles: list[Profile] = []

    async def credentials() -> Finding:
        if not has_token:
            fix = f"Run `sellerflow auth ads --account {name}`."
            return Finding(Result.FAILED, "there is no refresh token yet", fix)
        profiles.extend(choose_profiles(await client.profiles(), name, runtime.settings))
        return ok("Amazon accepts them")

    async def reporting_v1() -> Finding:
        holders = assign_advertisers(await ReportingV1(client).advertiser_accounts())
        if bare := [profile.marketplace for profile in profiles if profile.profile_id not in holders]:
            return Finding(Result.FAILED, f"no advertiser account holds {', '.join(bare)}", v1_fix)
        return ok("every profile has an advertiser account")

    v1_fix = 'Give the login access to the advertiser account, or set ads.api = "v3".'
    login = await attempt(credentials(), seconds, partial(_fix, _CREDENTIALS_FIX))
    findings = {f"{title} credentials": login}
    if login.result is not Result.OK:
        return findings | {f"{title} profiles": _UNCHECKED}
    seen = await _with_history(profiles, runtime.settings, seconds)
    profiles = [each for each in seen if not left_out(each, runtime.settings)]
    if vendors := undecided(seen, runtime.settings):
        result = Result.WARNING if profiles else Result.FAILED
        findings[f"{title} vendor profiles"] = Finding(result, *explain_left_out(vendors))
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
        findings[f"{title} Reporting v1"] = await attempt(reporting_v1(), seconds, partial(_fix, v1_fix))
    return findings


async def _with_history(profiles: list[Profile], settings: Settings, seconds: float) -> list[Profile]:
    """Only the database knows which vendor profiles are pulled unlisted. Its own check says if it cannot answer."""
    kept: set[str] = set()
    if any(left_out(each, settings) for each in profiles):
        try:
            async with asyncio.timeout(seconds), open_runtime(settings, may_upgrade=False) as runtime:
                kept = {each.profile_id for each in await read_profiles(runtime.warehouse, settings)}
        except UpgradePending:
            # The release that filled the database pulled them all.
            kept = {each.profile_id for each in profiles}
        except (SellerflowError, TimeoutError):
            pass
    return [replace(each, pulled_unlisted=each.profile_id in kept) for each in profiles]


async def check_sp_api(runtime: Runtime, name: str, seconds: float) -> Findings:
    account, title = runtime.settings.accounts[name], f"{name} SP-API"
    if not account.sp_api:
        return {f"{title} credentials": skipped("not configured, so there are no feeds or settlements")}
    api = runtime.sp_api(name)
    stores: set[str] | None = None

    async def credentials() -> Finding:
        nonlocal stores
        try:
            stores = await read_marketplaces(api)
        except AccessDenied:
            # That call takes a role which an app for settlements alone need not have.
            return Finding(
                Result.WARNING,
                "Amazon gives a token, and does not let it list the seller's marketplaces",
                f"If the checks below fail too, check accounts.{name}.region and the app's roles.",
            )
        return ok("Amazon accepts them")

    async def marketplace(code: str) -> Finding:
        if stores is not None and code not in stores:
            fix = f'Remove "{code}" from accounts.{name}.marketplaces, or register there in Seller Central.'
            return Finding(Result.FAILED, "the seller does not sell there", fix)
        if account.feed_mode == "off":
            return ok("the seller sells there") if stores else skipped("feed_mode is off")
        # Shadow mode needs the right to write too: it previews messages, and is the step before going live.
        return await check_listings(api, code)

    async def settlements() -> Finding:
        if not account.settlements:
            return skipped(f"accounts.{name}.settlements is false")
        before = runtime.clock.now() - timedelta(hours=1)
        await list_transactions(api, before - timedelta(minutes=1), before, None)
        return ok("transactions can be read")

    def needing(role: str, check: Awaitable[Finding], also: str = "") -> Awaitable[Finding]:
        fix = f"{also}Give the app the {role} role, authorise it again, and set the new refresh_token."
        return attempt(check, seconds, partial(_fix, fix))

    login = await attempt(credentials(), seconds, partial(_fix, _CREDENTIALS_FIX))
    findings = {f"{title} credentials": login}
    if login.result is Result.FAILED:
        return findings | {f"{title} access": _UNCHECKED}
    seller = f"Check that accounts.{name}.seller_id is the merchant token. "
    checks = {code: needing("Product Listing", marketplace(code), seller) for code in account.marketplaces}
    checks["settlements"] = needing("Finance and Accounting", settlements())
    results = await asyncio.gather(*checks.values())
    return findings | {f"{title} {part}": result for part, result in zip(checks, results, strict=True)}

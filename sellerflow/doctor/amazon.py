"""Check an account's SP-API login, each of its marketplaces, and each source."""

from sellerflow.amazon.listings import no_op_patch, preview_patch
from sellerflow.amazon.sellers import read_marketplaces
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.core.text import quote
from sellerflow.errors import Refused
from sellerflow.ingest.connector import Connector, catch_fault
from sellerflow.ingest.probes import (
    CREDENTIALS_FIX,
    NEEDS_LOGIN,
    REPORT_FIX,
    Finding,
    Findings,
    Probe,
    Result,
    gather_findings,
    ok,
    role_fix,
    skipped,
)
from sellerflow.runtime import Runtime
from sellerflow.sources import load_connectors


async def check_account(probe: Probe) -> Findings:
    own_login = [
        each for each in load_connectors() if each.credentials != "sp_api" and not each.is_on_for_all
    ]
    return await gather_findings(*(_check_source(each, probe) for each in own_login), _check_sp_api(probe))


async def check_shared_sources(runtime: Runtime, seconds: float) -> Findings:
    """Check the sources that belong to no account."""
    probe = Probe(runtime, "", seconds)
    return await gather_findings(
        *(_check_source(each, probe) for each in load_connectors() if each.is_on_for_all)
    )


async def _check_source(connector: Connector, probe: Probe) -> Findings:
    with catch_fault() as faults:
        return await connector.doctor(probe)
    return {f"{probe.account} {connector.name}".strip(): Finding(Result.FAILED, faults[0], REPORT_FIX)}


async def _check_sp_api(probe: Probe) -> Findings:
    name, title = probe.account, f"{probe.account} SP-API"
    account = probe.runtime.settings.accounts[name]
    connectors = [each for each in load_connectors() if each.credentials == "sp_api"]
    if not account.sp_api:
        users = " or ".join(["feeds", *(each.name for each in connectors)])
        return {f"{title} credentials": skipped(f"not configured, so there are no {users}")}
    stores: set[str] | None = None

    async def credentials() -> Finding:
        nonlocal stores
        try:
            stores = await read_marketplaces(probe.sp_api)
        except AccessDenied:
            # That call needs a role which an app that only pulls data may not have.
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
        return await _check_listings(probe.sp_api, code)

    async def check_marketplace(code: str) -> Findings:
        fix = f"Check that accounts.{name}.seller_id is the merchant token. {role_fix('Product Listing')}"
        return {f"{title} {code}": await probe.run_check(marketplace(code), fix)}

    login = await probe.run_check(credentials(), CREDENTIALS_FIX)
    findings = {f"{title} credentials": login}
    if login.result is Result.FAILED:
        return findings | {f"{title} access": NEEDS_LOGIN}
    sources = (_check_source(each, probe) for each in connectors)
    return findings | await gather_findings(*map(check_marketplace, account.marketplaces), *sources)


async def _check_listings(api: SpApi, marketplace: str) -> Finding:
    """Whether the account may read and change its listings there. No listing is changed."""
    if (trial := await no_op_patch(api, marketplace)) is None:
        return Finding(
            Result.WARNING,
            "listings can be read, but the right to change them is not proved: "
            "Amazon shows no listing with a condition to try a preview on",
            "Run this again once a product is listed there.",
        )
    sku, body = trial
    try:
        issues = await preview_patch(api, marketplace, sku, body)
    except AccessDenied as error:
        return Finding(
            Result.FAILED,
            "listings can be read, but Amazon denies the right to change them",
            f'{role_fix("Product Listing")} To send no feeds, set accounts.{api.account}.feed_mode = "off".',
            type(error).__name__,
        )
    except Refused as error:
        return Finding(Result.FAILED, str(error), REPORT_FIX, type(error).__name__)
    if errors := [issue.message for issue in issues if issue.severity == "ERROR"]:
        return Finding(
            Result.WARNING,
            f"the app may change listings, but Amazon would reject a change to {quote(sku)}: {quote(errors[0])}",
            "Look at that listing, and at the account's health, in Seller Central.",
        )
    return ok("listings can be read and changed")

"""Prove that an account may read and change its listings in a marketplace, and change none."""

from sellerflow.amazon.listings import no_op_patch, preview_patch
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.core.text import quote
from sellerflow.errors import Refused
from sellerflow.ingest.probes import Finding, Result, ok


async def check_listings(api: SpApi, marketplace: str) -> Finding:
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
            "Give the app the Product Listing role, authorise it again, and set the new refresh_token. "
            f'To send no feeds, set accounts.{api.account}.feed_mode = "off".',
            type(error).__name__,
        )
    except Refused as error:
        fix = "If it happens again, report it with the output of `sellerflow doctor --json`."
        return Finding(Result.FAILED, str(error), fix, type(error).__name__)
    if errors := [issue.message for issue in issues if issue.severity == "ERROR"]:
        return Finding(
            Result.WARNING,
            f"the app may change listings, but Amazon would reject a change to {quote(sku)}: {quote(errors[0])}",
            "Look at that listing, and at the account's health, in Seller Central.",
        )
    return ok("listings can be read and changed")

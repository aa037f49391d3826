"""Check that an account may read and change its listings in a marketplace, without changing any."""

from sellerflow.amazon.listings import no_op_patch, preview_patch
from sellerflow.amazon.sp_api import AccessDenied, SpApi
from sellerflow.core.text import quote
from sellerflow.errors import Refused
from sellerflow.ingest.probes import REPORT_FIX, Finding, Result, ok, role_fix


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

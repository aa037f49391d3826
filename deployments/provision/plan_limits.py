"""When Prefect Cloud refuses a request because of the user's plan, name the limit and the fix."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import httpx
from prefect.exceptions import ObjectLimitReached, ObjectUnsupported

from sellerflow.errors import Permanent
from sellerflow.settings import Settings

_PLAN_WORDS = re.compile(r"\b(plan|maximum number|limit)\b", re.IGNORECASE)
_FREE_PLAN = {
    "work_pools": "no work pool for a worker of your own",
    "deployments": "5 deployments",
    "automations": "5 automations",
}


@asynccontextmanager
async def explain_plan_refusals(settings: Settings) -> AsyncIterator[None]:
    try:
        yield
    except (httpx.HTTPStatusError, ObjectLimitReached, ObjectUnsupported) as error:
        refusal = getattr(error, "http_exc", error)
        if isinstance(refusal, httpx.HTTPStatusError) and (message := _explain(refusal, settings)):
            raise Permanent(message) from None
        raise refusal from None


def _explain(refusal: httpx.HTTPStatusError, settings: Settings) -> str | None:
    status, detail = refusal.response.status_code, None
    if status == httpx.codes.TOO_MANY_REQUESTS:
        return "the Prefect server's limit on requests a minute was reached. Deploy again in a minute"
    with suppress(ValueError, AttributeError):
        detail = refusal.response.json().get("detail")
    allowed = _FREE_PLAN.get(refusal.request.url.path.rstrip("/").rpartition("/")[2])
    if not (
        allowed
        and refusal.response.is_client_error
        and isinstance(detail, str)
        and _PLAN_WORDS.search(detail)
    ):
        return None
    fix = "Set free_plan = true under [pool] in the settings, and deploy again"
    if settings.pool.free_plan:
        fix = (
            "With pool.free_plan, sellerflow needs all five. Delete the workspace's others, and deploy again"
        )
    quoted = " ".join(detail.split())[:200]
    return f'Prefect Cloud refused: "{quoted}" Its free plan allows {allowed}. {fix}'

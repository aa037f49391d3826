"""Early warning of credentials that expire. Amazon's answers give no date, so it comes from the settings."""

from collections.abc import Iterator
from datetime import date, datetime

from sellerflow.core.days import DAY
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime

_ADS_TOKEN_DAYS = 365
_SP_API_SECRET_DAYS = 180
_WARN_AT_DAYS_LEFT = (0, 1, 7, 30)


async def judge_expiry(runtime: Runtime, now: datetime) -> list[Verdict]:
    verdicts: list[Verdict] = []
    for name, account in runtime.settings.accounts.items():
        if account.ads and (consent := account.ads.consent_date):
            fix = f"Run `sellerflow auth ads --account {name}`."
            verdicts += _warn_of_expiry(name, "Ads refresh token", consent, _ADS_TOKEN_DAYS, fix, now.date())
        if account.sp_api and (issued := account.sp_api.secret_date):
            fix = f"Rotate the app's secret, and set client_secret and secret_date in accounts.{name}.sp_api."
            verdicts += _warn_of_expiry(name, "SP-API secret", issued, _SP_API_SECRET_DAYS, fix, now.date())
    return verdicts


def _warn_of_expiry(
    account: str, subject: str, issued: date, valid_days: int, fix: str, today: date
) -> Iterator[Verdict]:
    left = valid_days - (today - issued).days
    if stages := [stage for stage in _WARN_AT_DAYS_LEFT if left <= stage]:
        expiry = issued + DAY * valid_days
        yield Verdict(
            kind="credentials",
            account=account,
            subject=subject,
            state=State.NOTICE,
            reason=f"it {'expires' if left >= 0 else 'expired'} on {expiry}",
            fix=fix,
            dedup_key=f"{stages[0]} days before {expiry}",
        )

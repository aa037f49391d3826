"""The notices that `doctor` shows too: credentials that expire, and names that a user's own tables had first."""

from collections.abc import Iterator
from datetime import date, datetime

from sellerflow.core.days import DAY
from sellerflow.health.verdict import State, Verdict
from sellerflow.runtime import Runtime
from sellerflow.warehouse.taken_names import fallback_name

_ADS_TOKEN_DAYS = 365
_SP_API_SECRET_DAYS = 180
_WARN_AT_DAYS_LEFT = (0, 1, 7, 30)


async def judge_expiry(runtime: Runtime, now: datetime) -> list[Verdict]:
    """Amazon's answers give no date of expiry, so it comes from the settings."""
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


async def judge_taken_names(runtime: Runtime, _now: datetime) -> list[Verdict]:
    return [
        Verdict(
            kind="database",
            subject=name,
            state=State.NOTICE,
            reason=f"your own {name} had this name first and is untouched, so sellerflow's is {fallback_name(name)}",
            fix=f"Nothing needs doing. To give sellerflow the name, rename yours while no run is at work, "
            f"then run `ALTER TABLE {fallback_name(name)} SET SCHEMA {name.partition('.')[0]}`.",
            dedup_key="taken",
        )
        for name in sorted(runtime.warehouse.taken_names)
    ]

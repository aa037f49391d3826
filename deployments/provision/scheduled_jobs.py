"""The scheduled jobs: which deployment runs each, and which settings govern it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from prefect.client.schemas.schedules import CronSchedule

from sellerflow.settings import Settings
from sellerflow.settings.schedules import OFF, runs_every_hour


@dataclass(frozen=True)
class Job:
    key: str
    """Its key in `[schedules]`."""
    deployment: str
    slug: str
    """Identifies its schedule on the server, so it must stay the same in every release."""
    threshold: str
    """Its key in `[automations.silent_after]`."""
    parameters: Mapping[str, str] = field(default_factory=dict, hash=False)

    def on_plan(self, *, free: bool) -> "Job":
        """This job on the free plan or off it. That plan allows few deployments, so feeds-send records the sources."""
        if self.threshold != "sources":
            return self
        if free:
            return replace(self, deployment="feeds-send", slug=self.key, parameters={"record": self.key})
        return replace(self, deployment=f"feeds-{self.key}", slug="hourly", parameters={})

    def schedule(self, settings: Settings) -> CronSchedule | None:
        if (cron := getattr(settings.schedules, self.key)) == OFF:
            return None
        return CronSchedule(cron=cron, timezone="UTC" if runs_every_hour(cron) else settings.timezone)

    def has_work(self, settings: Settings) -> bool:
        accounts = settings.accounts.values()
        match self.key:
            case "freshness":
                return True
            case "nightly" | "backfill":
                return any(account.ads or account.sp_api for account in accounts)
            case "inventory" | "price" | "listing":
                return any(account.sp_api and getattr(account.sources, self.key) for account in accounts)
            case _:
                return any(account.sp_api for account in accounts)


JOBS = (
    Job("nightly", "nightly", "daily", "nightly"),
    Job("backfill", "backfill", "hourly", "backfill"),
    Job("freshness", "freshness", "hourly", "freshness"),
    Job("inventory", "feeds-inventory", "hourly", "sources"),
    Job("price", "feeds-price", "hourly", "sources"),
    Job("listing", "feeds-listing", "hourly", "sources"),
    Job("sender", "feeds-send", "every-5-minutes", "sender"),
    Job("audit", "feeds-audit", "daily", "audit"),
)


def scheduled_jobs(settings: Settings) -> list[Job]:
    return [job.on_plan(free=settings.pool.free_plan) for job in JOBS]

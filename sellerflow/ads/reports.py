"""The reports that can be pulled. Each is a row of data, and all take one path from request to table."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class V3Type:
    id: str
    group_by: tuple[str, ...]
    retention_days: int
    columns: Mapping[str, str]
    """Our column to Amazon's. `{days}` stands for the attribution window of the profile."""
    longest_days: int = 31


@dataclass(frozen=True)
class Report:
    name: str
    table: str
    """In the schema `raw`."""
    keys: tuple[str, ...]
    """With the profile, product and date, these identify a row. Rows that share them are added up."""
    labels: tuple[str, ...]
    metrics: tuple[str, ...]
    v3: Mapping[str, V3Type]
    """By ad product. A product that is absent has no such report."""

    @property
    def columns(self) -> tuple[str, ...]:
        """What a downloaded row gives."""
        return ("date", "currency", *self.keys, *self.labels, *self.metrics)

    @property
    def evidence(self) -> str:
        """The column that, where it is above zero, an empty report contradicts."""
        return "cost" if "cost" in self.metrics else "sales"


_METRICS = ("impressions", "clicks", "cost", "purchases", "sales", "units")
_CORE = {
    "date": "date",
    "currency": "campaignBudgetCurrencyCode",
    "campaign_id": "campaignId",
    "campaign_name": "campaignName",
    "impressions": "impressions",
    "clicks": "clicks",
    "cost": "cost",
}
_SP = _CORE | {"purchases": "purchases{days}d", "sales": "sales{days}d", "units": "unitsSoldClicks{days}d"}
_SB = _SD = _CORE | {"purchases": "purchases", "sales": "sales", "units": "unitsSold"}

REPORTS = {
    report.name: report
    for report in (
        Report(
            "campaigns",
            "ad_spend_daily",
            keys=("campaign_id",),
            labels=("campaign_name",),
            metrics=_METRICS,
            v3={
                "SP": V3Type("spCampaigns", ("campaign",), 95, _SP),
                "SB": V3Type("sbCampaigns", ("campaign",), 60, _SB),
                "SD": V3Type("sdCampaigns", ("campaign",), 65, _SD),
            },
        ),
    )
}

"""The `[accounts.NAME]` tables."""

import re
from datetime import date
from operator import attrgetter
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from sellerflow.core.marketplaces import MARKETPLACES, Region, country_code
from sellerflow.settings.fields import Endpoint, FbaPools, MarketplaceCode, SecretWord, Table, Word
from sellerflow.settings.profit import AccountProfit
from sellerflow.settings.sources import Sources

NAME_PATTERN = r"[a-z0-9]+([-_][a-z0-9]+)*"


def _account_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError("an account's name takes lower-case letters, digits, - and _")
    return name


def _skip_rule(text: str) -> str:
    parts = [country_code(part) for part in text.split(":")]
    rule = ":".join(parts)
    where = "|".join([*MARKETPLACES, "[0-9]+"])
    if not re.fullmatch(rf"({where})(:S[PBD])?|S[PBD]", rule):
        raise ValueError(f'{text!r} is not a marketplace, profile id, ad product or pair such as "PL:SB"')
    return rule


AccountName = Annotated[str, AfterValidator(_account_name)]
OptionalSource = Literal["orders", "fba_stock", "payouts"]
OptionalTable = Literal[
    "ads", "sp_api", "sources.inventory", "sources.price", "sources.listing", "sources.costs"
]


class Credentials(Table):
    client_id: Word
    """The app's Login with Amazon client id."""
    client_secret: SecretWord
    """The app's client secret."""
    refresh_token: SecretWord
    """The token that the seller's consent gave the app."""
    endpoint: Endpoint | None = None
    """The API's address. Absent: Amazon's, for the account's region."""
    token_url: Endpoint | None = None
    """The token service's address. Absent: Amazon's."""


class AdsAccess(Credentials):
    skip: list[Annotated[str, AfterValidator(_skip_rule)]] = Field(default=[])
    """What is neither pulled nor judged: a marketplace (SE), a product (SB), both (PL:SD) or a profile id."""
    consent_date: date | None = None
    """The day of the consent that gave the refresh token, to warn before it expires 365 days later."""
    extra_profiles: list[Word] = Field(default=[])
    """Ids of further profiles to pull: a vendor's, an author's, or one with another merchant token than seller_id."""

    def skips(self, product: str, *places: str) -> bool:
        """Whether `product` is turned off in any of `places`, each a marketplace or a profile id."""
        return not {product, *places, *(f"{place}:{product}" for place in places)}.isdisjoint(self.skip)


class SpApiAccess(Credentials):
    secret_date: date | None = None
    """The day on which the client secret was made, to warn before it expires 180 days later."""


class Account(Table):
    region: Region
    """Amazon's region: na, eu or fe."""
    seller_id: Word
    """The merchant token, from Seller Central's Account Info page."""
    marketplaces: list[MarketplaceCode] = Field(min_length=1)
    """Country codes, all in the account's region."""
    feed_mode: Literal["live", "shadow", "off"] = "live"
    """live sends feeds; shadow builds and shows them, and sends nothing; off does neither."""
    pilot_skus: list[str] = Field(default=[])
    """If any are listed, only these SKUs are sent, and the others stay in shadow."""
    sources: Sources = Sources()
    """Where the scheduled runs read stock, prices, listings and costs."""
    ads: AdsAccess | None = None
    """Credentials for the Ads API. Absent: no ad pulls."""
    sp_api: SpApiAccess | None = None
    """Credentials for the Selling Partner API. Absent: no feeds or settlements."""
    settlements: bool = True
    """false neither pulls nor judges settlements, for an app without the Finance and Accounting role."""
    pull: list[OptionalSource] = Field(default=[])
    """Further sources to pull with the sp_api credentials. Each needs its role."""
    fba_pools: FbaPools = Field(default=[])
    """Marketplaces with FBA stock of their own (CA), or that share it (US+MX). Others are in their default pool."""
    profit: AccountProfit = AccountProfit()
    """How VAT and refunded goods count in this account's profit."""
    without: list[OptionalTable] = Field(default=[])
    """Credentials and sources that were removed on purpose. Losing any other that was in use is an alarm."""

    @property
    def seller_key(self) -> str:
        """Identifies the seller in Redis and in rate limits. It stays the same when the account is renamed."""
        return f"{self.region}/{self.seller_id}"

    @property
    def stored_seller_key(self) -> str:
        """Identifies the seller in the warehouse."""
        return f"{self.region} {self.seller_id}"

    @property
    def absent_tables(self) -> list[OptionalTable]:
        return [table for table in get_args(OptionalTable) if attrgetter(table)(self) is None]

    @property
    def pulls_settlements(self) -> bool:
        return bool(self.sp_api) and self.settlements

    def pulls(self, source: OptionalSource) -> bool:
        return bool(self.sp_api) and source in self.pull

    @model_validator(mode="after")
    def _without_only_what_is_absent(self) -> Self:
        # If it stayed in the list, losing that table again would raise no alarm.
        if present := [table for table in self.without if table not in self.absent_tables]:
            raise ValueError(f"without lists {present[0]}, which is set. Remove one or the other")
        return self

    @field_validator("region", "feed_mode", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("marketplaces")
    @classmethod
    def _in_region(cls, codes: list[str], info: ValidationInfo) -> list[str]:
        region = info.data.get("region")
        for code in codes:
            if region and MARKETPLACES[code].region != region:
                raise ValueError(f"{code} is in region {MARKETPLACES[code].region}, not {region}")
        return list(dict.fromkeys(codes))

"""The `[accounts.NAME.profit]` tables."""

from typing import Annotated

from pydantic import Field

from sellerflow.settings.fields import MarketplaceCode, Table


class AccountProfit(Table):
    vat_rates: dict[MarketplaceCode, Annotated[float, Field(ge=0, lt=1)]] = Field(default={})
    """The VAT inside each marketplace's prices, such as DE = 0.19, for sales on which Amazon calculates none."""
    reclaims_fee_vat: bool = False
    """true counts the VAT on Amazon's fees as tax, which you get back, and not as a cost."""
    resellable_share: float = Field(default=0, ge=0, le=1)
    """The share of refunded goods that can be sold again, whose cost is then given back."""

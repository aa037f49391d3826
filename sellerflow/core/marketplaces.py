"""Amazon's marketplaces and the hosts of their regions."""

from dataclasses import dataclass
from typing import Literal

Region = Literal["na", "eu", "fe"]


@dataclass(frozen=True)
class Hosts:
    token: str
    ads: str
    sp_api: str
    consent: str


HOSTS: dict[Region, Hosts] = {
    "na": Hosts(
        "https://api.amazon.com/auth/o2/token",
        "https://advertising-api.amazon.com",
        "https://sellingpartnerapi-na.amazon.com",
        "https://www.amazon.com/ap/oa",
    ),
    "eu": Hosts(
        "https://api.amazon.co.uk/auth/o2/token",
        "https://advertising-api-eu.amazon.com",
        "https://sellingpartnerapi-eu.amazon.com",
        "https://eu.account.amazon.com/ap/oa",
    ),
    "fe": Hosts(
        "https://api.amazon.co.jp/auth/o2/token",
        "https://advertising-api-fe.amazon.com",
        "https://sellingpartnerapi-fe.amazon.com",
        "https://apac.account.amazon.com/ap/oa",
    ),
}


@dataclass(frozen=True)
class Marketplace:
    code: str
    id: str
    region: Region
    currency: str


MARKETPLACES = {
    marketplace.code: marketplace
    for marketplace in (
        Marketplace("US", "ATVPDKIKX0DER", "na", "USD"),
        Marketplace("CA", "A2EUQ1WTGCTBG2", "na", "CAD"),
        Marketplace("MX", "A1AM78C64UM0Y8", "na", "MXN"),
        Marketplace("BR", "A2Q3Y263D00KWC", "na", "BRL"),
        Marketplace("GB", "A1F83G8C2ARO7P", "eu", "GBP"),
        Marketplace("DE", "A1PA6795UKMFR9", "eu", "EUR"),
        Marketplace("FR", "A13V1IB3VIYZZH", "eu", "EUR"),
        Marketplace("IT", "APJ6JRA9NG5V4", "eu", "EUR"),
        Marketplace("ES", "A1RKKUPIHCS9HS", "eu", "EUR"),
        Marketplace("NL", "A1805IZSGTT6HS", "eu", "EUR"),
        Marketplace("BE", "AMEN7PMS3EDWL", "eu", "EUR"),
        Marketplace("PL", "A1C3SOZRARQ6R3", "eu", "PLN"),
        Marketplace("SE", "A2NODRKZP88ZB9", "eu", "SEK"),
        Marketplace("IE", "A28R8C7NBKEWEA", "eu", "EUR"),
        Marketplace("TR", "A33AVAJ2PDY3EV", "eu", "TRY"),
        Marketplace("AE", "A2VIGQ35RCS4UG", "eu", "AED"),
        Marketplace("SA", "A17E79C6D8DWNP", "eu", "SAR"),
        Marketplace("EG", "ARBP9OOSHTCHU", "eu", "EGP"),
        Marketplace("IN", "A21TJRUUN4KGV", "eu", "INR"),
        Marketplace("ZA", "AE08WJ6YKNBMC", "eu", "ZAR"),
        Marketplace("JP", "A1VC38T7YXB528", "fe", "JPY"),
        Marketplace("AU", "A39IBJ37TRP1C6", "fe", "AUD"),
        Marketplace("SG", "A19VAU5U5O7RUS", "fe", "SGD"),
    )
}
TAX_ON_TOP = ("US", "CA")
"""In every other marketplace, a price includes the tax."""


def country_code(text: str) -> str:
    """Spell a country as sellerflow stores it: upper case, and `GB` for `UK`."""
    code = text.strip().upper()
    return "GB" if code == "UK" else code

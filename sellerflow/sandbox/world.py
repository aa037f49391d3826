"""What every simulated API shares: the clock, the seed, the marketplaces and the seller accounts."""

import hashlib
import struct
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo


@dataclass(frozen=True)
class Marketplace:
    code: str
    id: str
    region: str
    currency: str
    timezone: str
    language: str
    name: str
    units_per_dollar: int
    """About how many of the currency's smallest units make a US dollar, so that prices look right."""

    def day(self, at: datetime) -> date:
        return at.astimezone(ZoneInfo(self.timezone)).date()

    def money(self, smallest_units: int) -> Decimal:
        return Decimal(smallest_units).scaleb(0 if self.currency == "JPY" else -2)


MARKETPLACES = {
    marketplace.code: marketplace
    for marketplace in (
        Marketplace("US", "ATVPDKIKX0DER", "na", "USD", "America/Los_Angeles", "en_US", "Amazon.com", 100),
        Marketplace("CA", "A2EUQ1WTGCTBG2", "na", "CAD", "America/Los_Angeles", "en_CA", "Amazon.ca", 135),
        Marketplace(
            "MX", "A1AM78C64UM0Y8", "na", "MXN", "America/Los_Angeles", "es_MX", "Amazon.com.mx", 1800
        ),
        Marketplace("BR", "A2Q3Y263D00KWC", "na", "BRL", "America/Sao_Paulo", "pt_BR", "Amazon.com.br", 550),
        Marketplace("GB", "A1F83G8C2ARO7P", "eu", "GBP", "Europe/London", "en_GB", "Amazon.co.uk", 78),
        Marketplace("DE", "A1PA6795UKMFR9", "eu", "EUR", "Europe/Paris", "de_DE", "Amazon.de", 90),
        Marketplace("FR", "A13V1IB3VIYZZH", "eu", "EUR", "Europe/Paris", "fr_FR", "Amazon.fr", 90),
        Marketplace("IT", "APJ6JRA9NG5V4", "eu", "EUR", "Europe/Paris", "it_IT", "Amazon.it", 90),
        Marketplace("ES", "A1RKKUPIHCS9HS", "eu", "EUR", "Europe/Paris", "es_ES", "Amazon.es", 90),
        Marketplace("NL", "A1805IZSGTT6HS", "eu", "EUR", "Europe/Amsterdam", "nl_NL", "Amazon.nl", 90),
        Marketplace("BE", "AMEN7PMS3EDWL", "eu", "EUR", "Europe/Brussels", "fr_BE", "Amazon.com.be", 90),
        Marketplace("IE", "A28R8C7NBKEWEA", "eu", "EUR", "Europe/Dublin", "en_IE", "Amazon.ie", 90),
        Marketplace("PL", "A1C3SOZRARQ6R3", "eu", "PLN", "Europe/Warsaw", "pl_PL", "Amazon.pl", 390),
        Marketplace("SE", "A2NODRKZP88ZB9", "eu", "SEK", "Europe/Stockholm", "sv_SE", "Amazon.se", 1000),
        Marketplace("TR", "A33AVAJ2PDY3EV", "eu", "TRY", "Europe/Istanbul", "tr_TR", "Amazon.com.tr", 4000),
        Marketplace("AE", "A2VIGQ35RCS4UG", "eu", "AED", "Asia/Dubai", "en_AE", "Amazon.ae", 367),
        Marketplace("SA", "A17E79C6D8DWNP", "eu", "SAR", "Asia/Riyadh", "ar_AE", "Amazon.sa", 375),
        Marketplace("EG", "ARBP9OOSHTCHU", "eu", "EGP", "Africa/Cairo", "ar_AE", "Amazon.eg", 4900),
        Marketplace("ZA", "AE08WJ6YKNBMC", "eu", "ZAR", "Africa/Johannesburg", "en_ZA", "Amazon.co.za", 1800),
        Marketplace("IN", "A21TJRUUN4KGV", "eu", "INR", "Asia/Kolkata", "en_IN", "Amazon.in", 8500),
        Marketplace("JP", "A1VC38T7YXB528", "fe", "JPY", "Asia/Tokyo", "ja_JP", "Amazon.co.jp", 150),
        Marketplace("AU", "A39IBJ37TRP1C6", "fe", "AUD", "Australia/Sydney", "en_AU", "Amazon.com.au", 150),
        Marketplace("SG", "A19VAU5U5O7RUS", "fe", "SGD", "Asia/Singapore", "en_SG", "Amazon.sg", 130),
    )
}

SHOP_NAME = "Sandbox Kitchen & Café"
# What the shop sells and advertises: a SKU prefix and a title.
GOODS = (
    ("TOR", "Crème brûlée torch"),
    ("SKL", 'Skillet 12", cast iron'),
    ("SCA", "Küchenwaage"),
    ("KNF", "Chef's knife"),
    ("JAM", "Jamón stand"),
    ("POT", "Żeliwny garnek"),
    ("BEN", "Bento box 弁当箱"),
    ("MIL", "Salt & pepper mills"),
)
DEFAULT_ACCOUNTS = {
    "na": ("US", "CA", "MX"),
    "eu": ("GB", "DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE"),
}


@dataclass(frozen=True)
class Account:
    name: str
    region: str
    seller_id: str
    marketplaces: tuple[str, ...]


def digest(*key: object) -> bytes:
    return hashlib.blake2b(repr(key).encode()).digest()


def seeded_numbers(*key: object) -> tuple[int, ...]:
    """Eight 64-bit numbers that depend only on the key, so that a day's data needs no earlier days."""
    return struct.unpack("<8Q", digest(*key))


class World:
    def __init__(self, now: Callable[[], datetime], seed: int, accounts: Mapping[str, Sequence[str]]) -> None:
        self._now = now
        self._ids_issued = 0
        self.seed = seed
        self.accounts = {name: self._account(name, codes) for name, codes in accounts.items()}

    def now(self) -> datetime:
        moment = self._now()
        if moment.tzinfo is None:
            raise ValueError("The sandbox's clock gave a time with no zone. Return an aware datetime.")
        return moment.astimezone(UTC)

    def seeded_hex(self, length: int, *key: object) -> str:
        """Hex digits that are the same on every run with this seed."""
        return digest(self.seed, *key).hex()[:length]

    def unique_hex(self, length: int) -> str:
        """Hex digits that differ at each call. They depend on the time too, so a restart repeats no ids."""
        self._ids_issued += 1
        return self.seeded_hex(length, self._ids_issued, self.now().isoformat())

    def uuid(self) -> str:
        return str(UUID(self.unique_hex(32), version=4))

    def _account(self, name: str, codes: Sequence[str]) -> Account:
        if unknown := [code for code in codes if code not in MARKETPLACES]:
            raise ValueError(f"Account {name} has unknown marketplaces {unknown}. Use codes such as GB.")
        regions = {MARKETPLACES[code].region for code in codes}
        if len(regions) != 1:
            raise ValueError(f"Account {name} needs one or more marketplaces, all in the same region.")
        return Account(name, regions.pop(), "A" + self.seeded_hex(13, "seller", name).upper(), tuple(codes))

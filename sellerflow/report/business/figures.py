"""Amounts, dates and stores as the owner reads them."""

from decimal import ROUND_HALF_UP, Decimal

from sellerflow.core.days import Window
from sellerflow.core.money import UNKNOWN, format_money, format_share
from sellerflow.pictures.drawing import short_date

MINUS = "\N{MINUS SIGN}"
_SYMBOLS = {"EUR": "€", "GBP": "£", "USD": "$", "JPY": "¥", "INR": "₹"}
_SUFFIXES = ((10**12, "T"), (10**9, "B"), (10**6, "M"), (10**3, "k"))
_COUNTRIES = {
    "US": "United States",
    "CA": "Canada",
    "MX": "Mexico",
    "BR": "Brazil",
    "GB": "United Kingdom",
    "DE": "Germany",
    "FR": "France",
    "IT": "Italy",
    "ES": "Spain",
    "NL": "Netherlands",
    "BE": "Belgium",
    "PL": "Poland",
    "SE": "Sweden",
    "IE": "Ireland",
    "TR": "Türkiye",
    "AE": "United Arab Emirates",
    "SA": "Saudi Arabia",
    "EG": "Egypt",
    "IN": "India",
    "ZA": "South Africa",
    "JP": "Japan",
    "AU": "Australia",
    "SG": "Singapore",
}


def exact(amount: Decimal | None, currency: str) -> str:
    """Such as `€1,234.50` or `PLN 1,234.50`."""
    return UNKNOWN if amount is None else _with_currency(format_money(amount, currency), currency)


def rounded(amount: Decimal | None, currency: str) -> str:
    """Such as `€1,235`. A small amount keeps its cents, and a huge one is shortened to fit a phone."""
    if amount is None or 0 < abs(amount) < 10:
        return exact(amount, currency)
    digits = shortened(amount) if abs(amount) >= 10**8 else f"{amount.to_integral_value(ROUND_HALF_UP):z,.0f}"
    return _with_currency(digits, currency)


def shortened(amount: Decimal) -> str:
    """Three digits, such as `1.23k` or `123M`."""
    amount = Decimal(f"{amount:.3g}")
    size, suffix = next((each for each in _SUFFIXES if abs(amount) >= each[0]), (1, ""))
    digits = f"{float(amount / size):,g}" if suffix else f"{amount:z.0f}"
    return digits.replace("-", MINUS) + suffix


def percent(share: Decimal | None) -> str:
    return "\N{EN DASH}" if share is None else format_share(share).replace("-", MINUS)


def store_name(marketplace: str) -> str:
    return _COUNTRIES.get(marketplace, marketplace)


def period(days: Window) -> str:
    return " to ".join(dict.fromkeys((short_date(days.start), short_date(days.end))))


def _with_currency(digits: str, currency: str) -> str:
    sign = MINUS if digits.startswith(("-", MINUS)) else ""
    return sign + _SYMBOLS.get(currency, f"{currency}\N{NO-BREAK SPACE}") + digits.lstrip(f"-{MINUS}")

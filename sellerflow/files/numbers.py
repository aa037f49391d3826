"""Numbers and money in the spellings of Amazon's countries. An ambiguous one is refused."""

import re
from decimal import Decimal

from sellerflow.core.marketplaces import MARKETPLACES
from sellerflow.files.cells import parse_text, quote_cell

_SIGNS = {
    "EUR": "€ euro euros",
    "GBP": "£",
    "USD": "$ us$ $us",
    "CAD": "$ c$ ca$ cdn$ $ca",
    "MXN": "$ mx$ mex$",
    "BRL": "r$",
    "AUD": "$ a$ au$",
    "SGD": "$ s$ sg$",
    "JPY": "¥ 円 jp¥",
    "PLN": "zł zl",
    "SEK": "kr kr.",
    "TRY": "₺ tl",
    "INR": "₹ rs rs.",
    "ZAR": "r",
    "EGP": "e£",
}
_CURRENCIES = {
    store.currency: {store.currency.lower(), *_SIGNS.get(store.currency, "").split()}
    for store in MARKETPLACES.values()
}
_ANY_CURRENCY = set().union(*_CURRENCIES.values())
_CODES = "|".join([*_CURRENCIES, "CHF", "CNY", "CZK", "DKK", "HKD", "HUF", "NOK", "NZD", "RMB"])
_CURRENCY_IN_NAME = re.compile(
    rf"(?:(?<![^\W_])in[ _])?((?<![^\W_])(?:{_CODES}|euros?|zł|kr)(?![^\W_])|(?-i:(?<=[a-z])(?:{_CODES})\b)"
    r"|(?:(?<![a-z])(?:us|ca?|cdn|me?x|r|au?|sg?|e|jp))?[$€£¥₹₺円])",
    re.IGNORECASE,
)
_MAX_NUMBER = Decimal(10) ** 15

_PLAIN = re.compile(r"\d{1,15}(?:[.,]\d\d?)?", re.ASCII)
_PARTS = re.compile(
    r"(?P<minus>[-+]?) *(?P<before>(?:rs\.|kr\.|[^\d.,+ -]+)?) *(?P<inner_minus>-?) *"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:e[-+]?\d\d?)?)(?:[.,]-)? *(?P<after>(?:[^\d.,+ -]+\.?)?)",
    re.ASCII,
)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_UNGROUPED = re.compile(r"\d*[.,]?\d+(?:e[-+]?\d+)?")
# Groups of two are India's lakhs and crores.
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[.,' ])\d{3}(?:(?P=mark)\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3}(?!,))"
    r"(?:(?!(?P=mark))[.,](?P<fraction>\d+))?"
)
# Unicode's NFKC is not used, because it would turn a 5 with a superscript 2 into 52.
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019\uffe5", "--'¥") | {
    code + 0xFEE0: code for code in range(ord("!"), ord("~"))
}


class CurrencyAmount(float):
    """A workbook's number whose format shows a currency."""

    currency: str


class AmbiguousNumber(ValueError):
    """A number such as 1.234, whose mark may set off thousands or decimal places."""

    def __init__(self, text: str, mark: str, decimal: Decimal) -> None:
        self.mark, self.decimal = mark, decimal
        """Its mark, and its value if that is a decimal mark."""
        self.doubt = f"{quote_cell(text)} could be {decimal * 1000:.0f} or {decimal.normalize():f}"
        super().__init__(f"{self.doubt}; write it with no thousands separator and at most two decimal places")


def split_currency(name: str) -> tuple[str, str] | None:
    """A column's name without the currency that it gives, and that currency's code or sign."""
    found = _CURRENCY_IN_NAME.findall(name)
    # In `Spend (USD $)`, the code is more exact than the sign.
    return (_CURRENCY_IN_NAME.sub("", name), max(found, key=len)) if found else None


def parse_decimal(cell: object, currency: str | None = None) -> Decimal:
    """An exact number. It may carry a sign or code of `currency`, and of no other."""
    if isinstance(cell, float):
        # Fifteen digits are what a spreadsheet shows; the rest is the noise of binary arithmetic.
        number = Decimal(f"{cell:.15g}")
    elif isinstance(cell, int | Decimal) and not isinstance(cell, bool):
        number = Decimal(cell)
    elif isinstance(cell, str) and _PLAIN.fullmatch(cell):
        return Decimal(cell.replace(",", "."))
    else:
        number = _parse_number_text(parse_text(cell, "a number"), currency)
    if not number.is_finite():
        raise ValueError(f"{quote_cell(cell)} is not a number")
    if number.copy_abs() >= _MAX_NUMBER:
        raise ValueError(f"{quote_cell(cell)} is too large")
    return number


def parse_whole(cell: object) -> int:
    number = parse_decimal(cell)
    if number != number.to_integral_value():
        raise ValueError(f"{quote_cell(cell)} is not a whole number")
    return int(number)


def parse_money(cell: object, currency: str) -> Decimal:
    """An amount with exactly the currency's decimal places. It is never rounded."""
    number = parse_decimal(cell, currency)
    amount = number.quantize(Decimal("1" if currency == "JPY" else "0.01"))
    if amount != number:
        raise ValueError(f"{quote_cell(cell)} has more decimal places than {currency} has; round it")
    return amount


def is_currency_sign(text: str, currency: str) -> bool:
    """Whether the text is the currency's code or one of its signs."""
    return text.translate(_TYPOGRAPHY).lower() in _CURRENCIES.get(currency, {currency.lower()})


def parse_currency(cell: object) -> str:
    """A currency's code, from any code of three letters or from a sign that only one currency has."""
    text = parse_text(cell, "a currency")
    known = [code for code in _CURRENCIES if is_currency_sign(text, code)]
    # The yuan shares the sign of the yen.
    if len(known) == 1 and not text.translate(_TYPOGRAPHY).startswith("¥"):
        return known[0]
    if not re.fullmatch("[A-Za-z]{3}", text):
        raise ValueError(f"{quote_cell(text)} does not name one currency; write its code, such as USD")
    return "CNY" if text.upper() == "RMB" else text.upper()


def _parse_number_text(text: str, currency: str | None) -> Decimal:
    plain = " ".join(text[:100].translate(_TYPOGRAPHY).lower().split())
    if bracketed := plain.startswith("(") and plain.endswith(")"):
        plain = plain[1:-1]
    parts = _PARTS.fullmatch(plain) if len(text) <= 100 else None
    signs = {parts["before"], parts["after"]} - {""} if parts else set()
    if not parts or not signs <= ({*_ANY_CURRENCY, currency.lower()} if currency else set()):
        raise ValueError(f"{quote_cell(text)} is not a number")
    if currency and not all(is_currency_sign(sign, currency) for sign in signs):
        raise ValueError(f"{quote_cell(text)} is not in {currency}, the marketplace's currency")

    digits = parts["digits"]
    sign = "-" if bracketed or "-" in (parts["minus"], parts["inner_minus"]) else ""
    if _AMBIGUOUS.fullmatch(digits):
        raise AmbiguousNumber(text, digits[-4], Decimal(sign + digits.replace(",", ".")))
    if _UNGROUPED.fullmatch(digits):
        number = Decimal(digits.replace(",", "."))
    elif grouped := _GROUPED.fullmatch(digits):
        number = Decimal(re.sub(r"\D", "", grouped["whole"]) + "." + (grouped["fraction"] or ""))
    else:
        raise ValueError(f"{quote_cell(text)} is not a number")
    return number.copy_negate() if sign else number

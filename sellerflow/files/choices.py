"""Cells that name one of a few things, such as a marketplace."""

from collections.abc import Container, Iterable, Mapping, Sequence

from sellerflow.core.marketplaces import MARKETPLACES, country_code
from sellerflow.files.cells import is_blank, normalize_name, parse_text, quote_cell

MARKETPLACE_NAMES = ("marketplace_id", "country", "country_code")
"""Other names of the column `marketplace`."""

_DOMAINS = {"com": "US", "co.uk": "GB"}
# As Amazon's consoles write them.
_COUNTRIES = {
    **{"UNITED STATES": "US", "CANADA": "CA", "MEXICO": "MX", "BRAZIL": "BR", "UNITED KINGDOM": "GB"},
    **{"GERMANY": "DE", "FRANCE": "FR", "ITALY": "IT", "SPAIN": "ES", "NETHERLANDS": "NL", "BELGIUM": "BE"},
    **{"POLAND": "PL", "SWEDEN": "SE", "IRELAND": "IE", "TURKEY": "TR", "UNITED ARAB EMIRATES": "AE"},
    **{"SAUDI ARABIA": "SA", "EGYPT": "EG", "INDIA": "IN", "SOUTH AFRICA": "ZA", "JAPAN": "JP"},
    **{"AUSTRALIA": "AU", "SINGAPORE": "SG"},
}
_NAMES = _COUNTRIES | {store.id: code for code, store in MARKETPLACES.items()}


def parse_marketplace(
    cell: object, codes: Sequence[str], *, optional: bool, former: Container[str] = ()
) -> str | None:
    """A country code, from a code, a country's name, a marketplace id or a store's address."""
    if is_blank(cell) and (optional or len(codes) == 1):
        return None if optional else codes[0]
    text = parse_text(cell)
    _, amazon, domain = text.lower().partition("amazon.")
    code = _DOMAINS.get(domain, domain.rpartition(".")[2]) if amazon else _NAMES.get(text.upper(), text)
    if (code := country_code(code)) not in codes and code not in former:
        raise ValueError(f"{quote_cell(text)} is not one of the account's marketplaces: {', '.join(codes)}")
    return code


def parse_choice(cell: object, choices: Mapping[str, Iterable[str]]) -> str:
    """The choice that the cell names, by its own name or one of its other spellings."""
    word = normalize_name(parse_text(cell))
    for choice, others in choices.items():
        if word == normalize_name(choice) or word in others:
            return choice
    raise ValueError(f"{quote_cell(cell)} is not one of {', '.join(choices)}")

"""Which marketplaces share their FBA stock. Amazon reports the whole pool in each of them, and does not name it."""

from collections.abc import Collection, Mapping

from sellerflow.settings import Account

NORTH_AMERICA = "NA"
"""Only some sellers share stock there. Its marketplaces are read together, and their figures decide the pools."""
_DEFAULT_POOLS = {
    **dict.fromkeys(("DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE", "IE"), "EU"),
    **dict.fromkeys(("US", "CA", "MX"), NORTH_AMERICA),
}
# Sales between two calls move a few figures of shared stock, and small figures of separate stock are often equal.
_SHARE_EQUAL = 0.75
_UNITS_TO_REJOIN = 20


def pool_names(account: Account) -> dict[str, str]:
    """The pool of each of the account's marketplaces, and of any other whose sales draw on the same stock."""
    names = _DEFAULT_POOLS | {code: pool for pool in account.fba_pools for code in pool.split("+")}
    own = {code: names.get(code, code) for code in account.marketplaces}
    return own | {
        code: pool for code, pool in names.items() if pool in own.values() and pool != NORTH_AMERICA
    }


def north_american_pools(units: Mapping[str, Mapping[str, int]], apart: Collection[str]) -> dict[str, str]:
    """Each marketplace's pool, given its units by SKU. `apart` were pools of their own at the last reading."""
    if "US" not in units:
        return {code: code for code in units}
    return {code: "US" if _shares(units[code], units["US"], code in apart) else code for code in units}


def _shares(units: Mapping[str, int], in_us: Mapping[str, int], was_apart: bool) -> bool:
    # A zero shows nothing: the SKU may be sold out there, or be shipped from the US.
    if not (stocked := [sku for sku, count in units.items() if count > 0]):
        return not was_apart
    compared = [sku for sku in stocked if sku in in_us]
    equal = [units[sku] for sku in compared if units[sku] == in_us[sku]]
    return len(equal) > len(compared) * _SHARE_EQUAL and (not was_apart or sum(equal) >= _UNITS_TO_REJOIN)

"""Which marketplaces share their FBA stock. Amazon reports the whole pool in each of them, and does not name it."""

from collections import defaultdict

from sellerflow.settings import Account

# Only some sellers share stock within North America. To assume that they do can miss units, but counts none twice.
_DEFAULT_POOLS = {
    **dict.fromkeys(("DE", "FR", "IT", "ES", "NL", "BE", "PL", "SE", "IE"), "EU"),
    **dict.fromkeys(("US", "CA", "MX"), "NA"),
}


def pools_of(account: Account) -> dict[str, list[str]]:
    """Each pool's name, and the account's marketplaces in it."""
    names = _DEFAULT_POOLS | {code: pool for pool in account.fba_pools for code in pool.split("+")}
    pools = defaultdict(list)
    for code in account.marketplaces:
        pools[names.get(code, code)].append(code)
    return dict(pools)

"""The text of the all-listings report, which shows one store's catalogue and is cached."""

from datetime import datetime, timedelta

from ..world import MARKETPLACES
from .catalogue import FBA_CHANNELS, Catalogue, Listing

_CHINESE = {
    "item-name": "商品名称",
    "seller-sku": "卖家 SKU",
    "price": "价格",
    "quantity": "数量",
    "fulfillment-channel": "配送渠道",
    "status": "状态",
}


class ListingsFile:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._cached: dict[tuple[str, str], tuple[datetime, str]] = {}
        self.cache_time = timedelta(hours=6)
        self.columns = list(_CHINESE)
        self.sellers_locale = "en_US"
        """The language of the header if a request names none."""

    def text(self, account: str, marketplace: str, now: datetime, locale: str | None = None) -> str:
        """Make the file, unless one was made within `cache_time`, in whichever language."""
        cached = self._cached.get((account, marketplace))
        if cached and now < cached[0] + self.cache_time:
            return cached[1]
        names = _CHINESE if (locale or self.sellers_locale) == "zh_CN" else {}
        lines = [[names.get(name, name) for name in self.columns]]
        catalogue, today = self._catalogue, MARKETPLACES[marketplace].day(now)
        for sku in catalogue.skus(account, marketplace) + catalogue.incomplete_skus(account, marketplace):
            if listing := catalogue.listing(account, sku, marketplace):
                row = _row(listing, "Active" if listing.buyable(today) else "Inactive")
            elif listing := catalogue.incomplete(account, sku, marketplace):
                row = _row(listing, "Incomplete")
            lines.append([row.get(name, "") for name in self.columns])
        text = "".join("\t".join(line) + "\n" for line in lines)
        self._cached[account, marketplace] = now, text
        return text


def _row(listing: Listing, status: str) -> dict[str, str]:
    fba_channel = listing.fba_channel or FBA_CHANNELS[MARKETPLACES[listing.marketplace].region]
    return {
        "item-name": str(listing.attributes.get("item_name", [{}])[0].get("value", "")),
        "seller-sku": listing.sku,
        "price": str(listing.price or ""),
        "quantity": "" if listing.fba or listing.quantity is None else str(listing.quantity),
        "fulfillment-channel": fba_channel if listing.fba else "DEFAULT",
        "status": status,
    }

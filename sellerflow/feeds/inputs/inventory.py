"""The columns of a stock file."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from sellerflow.core.marketplaces import Region
from sellerflow.feeds.inputs.fields import (
    KEY_COLUMNS,
    clearable,
    not_clearable,
    parse_cells,
)
from sellerflow.feeds.inputs.qualifiers import STOCK_QUALIFIERS
from sellerflow.files.cells import cached_parser, normalize_name, parse_text, quote_cell
from sellerflow.files.dates import Calendar
from sellerflow.files.layout import Layout
from sellerflow.files.numbers import parse_whole
from sellerflow.files.templates import SKU_FALLBACKS

LAYOUT = Layout(
    {
        **KEY_COLUMNS,
        "quantity": ("qty", "stock", "quantity available", "available quantity"),
        "fulfillment_channel": (
            "fulfilment-channel",
            "fulfillment_channel_code",
            "fulfillment-center-id",
            "fulfilled-by",
        ),
        "lead_time_days": (
            "lead_time",
            "handling-time",
            "leadtime-to-ship",
            "lead_time_to_ship_max_days",
            "fulfillment-latency",
        ),
        "restock_date": (),
    },
    required=("sku", "quantity"),
    dates=("as_of", "restock_date"),
    unrelated=("stock_date", "count", "county"),
    fallbacks={
        "sku": SKU_FALLBACKS,
        "quantity": (
            *("Menge", "quantité", "Quantità", "Cantidad", "ilość", "quantity (adet)", "数量", "الكمية"),
            "fulfillment_availability#1.quantity",
        ),
        "fulfillment_channel": (
            *("Versender", "canal-traitement", "Canale di gestione", "Canal de gestión logística"),
            *("kanał-realizacji", "fulfillment-channel (dağıtım kanalı)", "フルフィルメント・チャンネル"),  # noqa: RUF001
            *("配送渠道", "قناة-الشحن", "fulfillment_availability#1.fulfillment_channel_code"),
        ),
        "lead_time_days": ("fulfillment_availability#1.lead_time_to_ship_max_days",),
        "restock_date": ("fulfillment_availability#1.restock_date",),
    },
    qualifiers=STOCK_QUALIFIERS,
)

_MERCHANT = ("default", "merchant", "merchantfulfilled", "seller", "mfn", "fbm", "fulfilledbymerchant")
_AMAZON = ("amazon", "amazonfulfilled", "afn", "fba", "fulfilledbyamazon")
# The choices in Seller Central's templates, such as "Versand durch Händler (Standard)".
_MERCHANT_LABEL = re.compile(
    r"(?!.*amazon).*\((default|standard|par défaut|predefinit.|predeterminad.)\)", re.I
)
_AMAZON_LABEL = re.compile(r".*amazon.*\([a-z]{2}\)", re.I)
_REGION_CHANNELS: dict[Region, str] = {"na": "AMAZON_NA", "eu": "AMAZON_EU", "fe": "AMAZON_JP"}
_MAX_COUNT = 2**31 - 1


def values_reader(region: Region, calendar: Calendar) -> Callable[..., dict[str, Any]]:
    parsers = {
        "quantity": cached_parser(not_clearable(_parse_count)),
        "fulfillment_channel": cached_parser(not_clearable(partial(_parse_channel, region=region))),
        "lead_time_days": cached_parser(clearable(_parse_count)),
        "restock_date": cached_parser(clearable(lambda cell: calendar.day(cell).isoformat())),
    }
    return lambda _marketplace, cells: parse_cells(parsers, cells)


def _parse_count(cell: object) -> int:
    count = parse_whole(cell)
    if count < 0:
        raise ValueError(f"{quote_cell(cell)} is negative; use 0 for none")
    if count > _MAX_COUNT:
        raise ValueError(f"{quote_cell(cell)} is too large; is it a barcode?")
    return count


def _parse_channel(cell: object, region: Region) -> str:
    text = parse_text(cell)
    word = normalize_name(text)
    if word in _MERCHANT or _MERCHANT_LABEL.fullmatch(text[:100]):
        return "DEFAULT"
    if word in _AMAZON or _AMAZON_LABEL.fullmatch(text[:100]):
        return _REGION_CHANNELS[region]
    if code := re.fullmatch("amazon([a-z]{2})", word):
        return f"AMAZON_{code[1].upper()}"
    if re.fullmatch("AMAZON(_[A-Z0-9]{1,20}){1,5}", text.upper()):
        return text.upper()
    raise ValueError(
        f"{quote_cell(cell)} is not a channel; use DEFAULT for your own stock, or FBA for Amazon's"
    )

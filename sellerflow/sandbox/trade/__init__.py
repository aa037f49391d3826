"""The one simulated trade from which orders, transactions, payouts, stock and attributed sales all come."""

from .goods import Product
from .ledger import Payout
from .purchases import Charge, Line, Order
from .state import Cost, Trade
from .stock import Stock

__all__ = ["Charge", "Cost", "Line", "Order", "Payout", "Product", "Stock", "Trade"]

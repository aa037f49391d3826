"""The state of the Selling Partner API, which a test can read and change."""

from threading import RLock

from ..trade import Trade
from ..world import World
from .catalogue import Catalogue
from .fba_stock import FbaInventory
from .feed_queue import Feeds
from .finances import Finances
from .payouts import Payouts
from .quotas import Quotas
from .reports import ORDERS_ROLE, Reports

LISTING_ROLE = "Product Listing"
FULFILLMENT_ROLE = "Amazon Fulfillment"
FINANCE_ROLE = "Finance and Accounting"


class SpApi:
    def __init__(self, world: World, trade: Trade) -> None:
        # A test that reads the state also processes the feeds that are due, so its thread writes too.
        self.lock = RLock()
        self.expired_secrets: set[str] = set()
        self.read_only: set[str] = set()
        self.roles = {account: {LISTING_ROLE, FINANCE_ROLE, ORDERS_ROLE} for account in world.accounts}
        self.quotas = Quotas(world)
        self.trade = trade
        self.finances = Finances(world, trade)
        self.fba_inventory = FbaInventory()
        self.payouts = Payouts()
        self.catalogue: Catalogue = Catalogue(world, self.lock, lambda: self.feeds.process_due())
        self.feeds: Feeds = Feeds(world, self.lock, self.catalogue)
        self.reports = Reports(trade, self.catalogue)

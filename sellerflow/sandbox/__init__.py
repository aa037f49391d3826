"""A simulated Amazon, served over real HTTP, for the demo, the tests and users who want to try sellerflow."""

from .ads.figures import Totals
from .amazon import Sandbox
from .faults import Fault
from .gateway import Call
from .sp_api.messages import Issue

__all__ = ["Call", "Fault", "Issue", "Sandbox", "Totals"]

"""A local Amazon over real HTTP, for the demo, the tests and users' own trials."""

from .ads.figures import Totals
from .amazon import Sandbox
from .faults import Fault
from .gateway import Call

__all__ = ["Call", "Fault", "Sandbox", "Totals"]

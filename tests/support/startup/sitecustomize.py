"""Runs first in each Python that the tests start. Prefect's imports make many objects and hardly any garbage."""

import atexit
import gc

gc.set_threshold(100_000)
atexit.register(gc.freeze)

"""Prefect blocks, from which a worker's runs read the settings."""

import logging

log = logging.getLogger(__name__)
"""Inside a run, the flows forward its lines to the run's log."""

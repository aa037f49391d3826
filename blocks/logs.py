"""Warnings from code that runs both inside and outside a flow."""

import logging

from prefect import get_run_logger
from prefect.exceptions import MissingContextError

from sellerflow.core.origin import located


def warn(text: str) -> None:
    """Log to the run's page, if there is a run."""
    try:
        get_run_logger().warning("%s", located(text))
    except MissingContextError:
        logging.getLogger(__name__).warning("%s", text)
